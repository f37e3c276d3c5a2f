import { createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { Outcome } from "./build/paraph/v1/common_pb.js";
import { TerminalService } from "./build/paraph/v1/terminal_pb.js";
import { WebService } from "./build/paraph/v1/web_pb.js";

const session = async () => (await fetch("session.json", { cache: "no-store" })).json(); // { terminal, token }, from the bank
const withToken = (next) => async (call) => (call.header.set("Authorization", `Bearer ${(await session()).token}`), next(call));
const transport = createConnectTransport({ baseUrl: (await session()).terminal, interceptors: [withToken] });
const [terminal, web] = [createClient(TerminalService, transport), createClient(WebService, transport)];
const $ = (id) => document.getElementById(id);
const on = (id, act) => ($(id).onclick = async () => ($("said").value = await act().catch((error) => error.message)));
let pad, requestId, pdf;

async function follow(method, request) {
  for await (const { event } of method({ subject: $("subject").value, ...request }, { signal: (pad = new AbortController()).signal })) {
    if (event.case === "result") return event.value;
    $("said").value = "Sign on the pad";
  }
}
on("enrol", async () => (await follow(terminal.enroll)).refusal || "Enrolled");
on("verify", async () => {
  [requestId, pdf] = [crypto.randomUUID(), new Uint8Array(await $("form").files[0].arrayBuffer())];
  const { documentSha256 } = await web.preparePdf({ pdf });
  return Outcome[(await follow(terminal.verify, { requestId, documentSha256, text: "I agree to the form" })).outcome];
});
on("checked", async () => (await terminal.confirm({ requestId, idChecked: "passport" })).advice);
on("cancel", async () => (pad.abort(), "Cancelled"));
on("save", async () => (Object.assign(document.createElement("a"), { download: "signed.pdf",
  href: URL.createObjectURL(new Blob([(await web.getSignedPdf({ requestId, pdf })).pdf])) }).click(), "Saved"));
