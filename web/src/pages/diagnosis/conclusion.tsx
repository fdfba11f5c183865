import { Facts, Panel } from "../../components/panel";
import { formatTime, withMicro } from "../../format";
import { href } from "../../router";
import type { Culprit, Diagnosis, Owner, Ruling } from "./rows";
import { Some } from "./some";
import { columnsOf } from "./tables";

export const VERDICTS = {
  healthy: "Healthy",
  unknown: "Unknown",
  slow: "Slow",
  hang: "Hang",
  "gpu-fault": "GPU fault",
};
const SEVERITIES = { critical: "Critical", warning: "Warning", info: "Note" };

const leadOf = ({ findings, conclusion }: Diagnosis) =>
  findings[0]?.title === conclusion ? findings[0] : undefined;

export function Conclusion({ diagnosis }: { diagnosis: Diagnosis }) {
  const { verdict, conclusion, examinations } = diagnosis;
  const culprits = diagnosis.culprits.filter((culprit) => culprit.verdict === verdict);
  const lesser = diagnosis.culprits.filter((culprit) => culprit.verdict !== verdict);
  const lead = leadOf(diagnosis);
  const only = examinations.length === 1 ? examinations[0] : undefined;
  return (
    <section class={`panel conclusion ${verdict}`} aria-label="Conclusion">
      <h2>
        <span class="outcome">{VERDICTS[verdict]}</span> {withMicro(conclusion)}
      </h2>
      <Culprits culprits={culprits} />
      {lead && <Details ruling={culprits.length ? { ...lead, location: null } : lead} />}
      {lesser.length > 0 && <Culprits culprits={lesser} areLesser />}
      {only && (
        <footer>
          <Facts
            facts={Object.fromEntries(
              columnsOf(diagnosis, "examinations").map(({ title, render }) => [
                title,
                render?.(only),
              ]),
            )}
          />
        </footer>
      )}
    </section>
  );
}

/** The conclusion does not concern lesser ones: a further finding does. */
function Culprits({ culprits, areLesser }: { culprits: Culprit[]; areLesser?: boolean }) {
  return (
    <ul class="culprits" aria-label={areLesser ? "Culprits of further findings" : "Culprits"}>
      <Some items={culprits} noun="culprit">
        {(culprit) => (
          <li class="facts-and-links">
            <Facts
              facts={{
                Also: areLesser && VERDICTS[culprit.verdict],
                Rank: culprit.rank,
                Host: culprit.host,
                PID: culprit.pid,
                Line: culprit.location && <code>{culprit.location}</code>,
                "Cost in a step": culprit.lost_us != null && formatTime(culprit.lost_us),
              }}
            />
            <TimelineLink owner={culprit} />
          </li>
        )}
      </Some>
    </ul>
  );
}

function TimelineLink({ owner: { pid, rank } }: { owner: Owner }) {
  return pid == null ? null : <a href={href("timeline", { pid, rank })}>Show on timeline</a>;
}

function Details({ ruling: { evidence, location, advice } }: { ruling: Ruling }) {
  return (
    <div class="finding-body">
      <div>
        {evidence && <p>{withMicro(evidence)}</p>}
        {location && <code>{location}</code>}
      </div>
      {advice && (
        <p class="advice">
          <b>Try</b> {withMicro(advice)}
        </p>
      )}
    </div>
  );
}

export function FurtherFindings({ diagnosis }: { diagnosis: Diagnosis }) {
  const lead = leadOf(diagnosis);
  const findings = diagnosis.findings.filter((finding) => finding !== lead);
  if (!findings.length) return null;
  return (
    <Panel title={lead ? "Further findings" : "Findings"}>
      <ol class="remarks">
        <Some items={findings} noun="finding">
          {(finding) => (
            <li>
              <div class="ruling-line">
                <span class={`severity ${finding.severity}`}>{SEVERITIES[finding.severity]}</span>
                <h3>{withMicro(finding.title)}</h3>
                <span class="spacer" />
                <TimelineLink owner={finding} />
              </div>
              <Details ruling={finding} />
            </li>
          )}
        </Some>
      </ol>
    </Panel>
  );
}
