// The document that the next signature is for.

import { Failure, call, toBase64 } from "./rpc.js";
import { $, setText } from "./view.js";
import { explain } from "./words.js";

export const PDF_PATIENCE_MS = 60_000;
const MOST_BYTES = 256 * 2 ** 20;
const MOST_PDF_BYTES = 15 * 2 ** 20;

export class Attachment {
  #pdf = Promise.resolve(null);

  constructor() {
    $("attach").addEventListener("click", () => $("document").click());
    $("document").addEventListener("change", () => this.#changed());
    $("detach").addEventListener("click", () => {
      $("document").value = "";
      $("document").dispatchEvent(new Event("change"));
      $("attach").focus();
    });
  }

  clear() {
    $("document").value = "";
    this.#changed();
  }

  // Its digest and name, and in base64 a PDF that can take the signature.
  async read() {
    const [file] = $("document").files;
    if (!file) return {};
    if (file.size > MOST_BYTES) throw new Failure("document", "the document is over 256 MiB");
    const content = await file.arrayBuffer().catch(() => {
      throw new Failure("document", "the document has changed or cannot be read; attach it again");
    });
    const documentSha256 = await toBase64(new Blob([await crypto.subtle.digest("SHA-256", content)]));
    return { documentSha256, name: file.name, pdf: await this.#pdf };
  }

  #changed() {
    const [file] = $("document").files;
    setText("attach", file?.name ?? "Attach a document…");
    setText("document-note", "");
    $("detach").hidden = !file;
    this.#pdf = file?.type !== "application/pdf" ? Promise.resolve(null) : prepare(file).catch((failure) => {
      const why = failure.reason === "not-ready" ? "This terminal cannot sign PDFs." : explain(failure);
      if (file === $("document").files[0]) setText("document-note", `The ink cannot go into this PDF. ${why}`);
      return null;
    });
  }
}

async function prepare(file) {
  if (file.size > MOST_PDF_BYTES) throw new Failure("document", "it is too large");
  const pdf = await toBase64(file);
  await call("PreparePdf", { pdf }, PDF_PATIENCE_MS);
  return pdf;
}
