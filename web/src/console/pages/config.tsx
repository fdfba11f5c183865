import { Editor } from "../parts/editor";
import { Checks, type Entries, EntryFields, entryIn, Field, Group } from "../parts/form";
import type { Config } from "../rows";

const TRIGGERS = { slow: "capture slow steps", hang: "diagnose stalled jobs" };

/** `unit` is what one of the form's units is in the API's; `usual` is the server's default. */
const FIGURES = {
  rate_hz: { label: "CPU samples (Hz)", usual: 50, unit: 1, hint: "For each busy thread" },
  gpu_overhead_percent: {
    label: "GPU overhead (%)",
    usual: 1,
    unit: 1,
    hint: "For recording kernels; 0 records none",
  },
  slowdown_percent: {
    label: "Slowdown (%)",
    usual: 20,
    unit: 1,
    hint: "Steps this much longer than usual are slow",
  },
  silence_s: { label: "Silence (s)", usual: 30, unit: 1, hint: "No step for this long is a stall" },
  cooldown_s: {
    label: "Cooldown (s)",
    usual: 1800,
    unit: 1,
    hint: "Between two alarms of a kind in one job",
  },
  max_size_bytes: {
    label: "Disk (GB)",
    usual: 10,
    unit: 1e9,
    hint: "The oldest history is deleted beyond this",
  },
  max_age_s: { label: "Kept for (days)", usual: 14, unit: 86400, hint: "Or beyond this age" },
  memory_limit_bytes: {
    label: "Memory (MB)",
    usual: 300,
    unit: 1e6,
    hint: "The agent's limit, 300 to 2000",
  },
};

type Figure = keyof typeof FIGURES;

function configIn(entries: Entries) {
  const figures = Object.entries(FIGURES).map(([name, { unit }]) => {
    const value = entries.number(name);
    return [name, value && unit > 1 ? Math.round(value * unit) : value] as const;
  });
  return {
    ...Object.fromEntries(figures),
    triggers: entries.all("triggers"),
    job: entries.text("job"),
    ...entryIn(entries),
  };
}

function Figures({ names, saved }: { names: Figure[]; saved: Partial<Config> }) {
  return names.map((name) => {
    const { usual, unit, ...caption } = FIGURES[name];
    const value = saved[name];
    return (
      <Field
        key={name}
        name={name}
        {...caption}
        min={0}
        step="any"
        placeholder={String(usual)}
        initial={value && value / unit}
      />
    );
  });
}

export function ConfigPage() {
  return (
    <Editor<Config> route="configs" noun="configuration" verb="Save" read={configIn}>
      {(saved) => (
        <>
          <Group title="Recording">
            <Figures names={["rate_hz", "gpu_overhead_percent"]} saved={saved} />
            <Field
              name="job"
              label="Job prefix"
              initial={saved.job}
              hint="Empty for all AI processes"
            />
            <EntryFields {...saved} />
          </Group>
          <Group title="Triggers">
            <Checks
              name="triggers"
              options={TRIGGERS}
              initial={saved.triggers ?? Object.keys(TRIGGERS)}
            />
            <Figures names={["slowdown_percent", "silence_s", "cooldown_s"]} saved={saved} />
          </Group>
          <Group title="Limits per node">
            <Figures names={["max_size_bytes", "max_age_s", "memory_limit_bytes"]} saved={saved} />
          </Group>
        </>
      )}
    </Editor>
  );
}
