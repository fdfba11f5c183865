import { useEffect, useRef, useState } from "preact/hooks";
import { send } from "../../api";
import { Loading } from "../../components/states";
import { change, failedWith, path } from "../calls";
import { goTo, progressPage } from "../links";
import type { ConsoleRecord } from "../rows";
import { Dialog } from "./dialog";
import { Problem } from "./problem";

const PART_BYTES = 4 << 20;
const TRIES = 4;
const RETRY_MS = 1000;

async function putPart(route: string, body: Blob, signal: AbortSignal) {
  for (let tries = 1; ; tries++) {
    try {
      return await send(route, {}, { method: "PUT", body, signal });
    } catch (error) {
      if (tries === TRIES || !failedWith(error, "unreachable")) throw error;
      await new Promise((resolve) => setTimeout(resolve, tries * RETRY_MS));
    }
  }
}

/** Returns the record's id. An upload that fails or is stopped leaves no record. */
async function upload(file: File, onProgress: (share: number) => void, signal: AbortSignal) {
  const { id } = await change<ConsoleRecord>("POST", "uploads", {
    name: file.name,
    bytes: file.size,
  });
  const parts = Math.ceil(file.size / PART_BYTES);
  try {
    for (let part = 0; part < parts; part++) {
      const body = file.slice(part * PART_BYTES, (part + 1) * PART_BYTES);
      await putPart(path`uploads/${id}/parts/${part}`, body, signal);
      onProgress((part + 1) / parts);
    }
  } catch (error) {
    // If this fails too, the server gives the upload up in time.
    await change("DELETE", path`records/${id}`).catch(() => {});
    throw error;
  }
  await change("POST", path`uploads/${id}/finish`, { parts });
  return id;
}

export function UploadButton() {
  const input = useRef<HTMLInputElement>(null);
  const [file, setFile] = useState<File>();
  return (
    <>
      <button
        class="button"
        title="A .tap file, or another profiler's trace"
        onClick={() => input.current!.click()}
      >
        Upload a trace
      </button>
      <input
        type="file"
        hidden
        ref={input}
        onChange={({ currentTarget }) => {
          setFile(currentTarget.files?.[0]);
          currentTarget.value = "";
        }}
      />
      {file && <Uploading file={file} onClose={() => setFile(undefined)} />}
    </>
  );
}

function Uploading({ file, onClose }: { file: File; onClose: () => void }) {
  const [share, setShare] = useState(0);
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const abort = new AbortController();
    upload(file, setShare, abort.signal).then(
      (id) => abort.signal.aborted || goTo(progressPage(id)),
      setError,
    );
    return () => abort.abort();
  }, [file]);
  return (
    <Dialog title={`Upload ${file.name}`} onClose={onClose}>
      {error ? <Problem error={error} /> : <Loading what="Uploading" progress={share} />}
      <footer>
        <button class="button" onClick={onClose}>
          {error ? "Close" : "Stop"}
        </button>
      </footer>
    </Dialog>
  );
}
