// The teller's work: find a customer, then enrol or verify.

import { VirtualPad } from "./pad.js";
import { Failure, call, fromBase64, stream, toBase64 } from "./rpc.js";
import { Status } from "./status.js";
import { $, OUTCOMES, announce, element, plural, sentence, showInk } from "./view.js";

const MOST_DOCUMENT_BYTES = 256 * 2 ** 20;
const NOT_ENROLLED = ["unknown-subject", "erased-subject"];
const UNUSABLE = {
  TEMPLATE_STATE_ELSEWHERE: "The signature is enrolled, but is not on this terminal.",
  TEMPLATE_STATE_HELD: "The enrolment is waiting for a manager.",
  TEMPLATE_STATE_PENDING: "The enrolment has yet to be matched with a specimen card.",
};

const status = new Status();
let virtualPad = null;
let customer = null; // the id that was looked up, never one half typed
let signing = null; // aborts the enrolment or verification under way
let accepted = null; // the request whose ink can be saved

function offer(action) {
  $("enrol").hidden = action !== "enrol";
  $("verify").hidden = action !== "verify";
}

// On a touch screen, a text field would raise a keyboard over the verdict.
function focusOnOffer() {
  const typing = matchMedia("(pointer: coarse)").matches ? "start" : "text";
  $($("verify").hidden ? "enrol" : typing).focus();
}

function clearResult() {
  accepted = null;
  $("receipt").hidden = true;
  showInk(null);
}

// Nothing of one customer may carry over to the next.
function forgetCustomer() {
  customer = null;
  offer(null);
  clearResult();
  $("verify").reset();
  showDocument();
  const hint = virtualPad ? " Any new id can be enrolled." : "";
  announce("idle", "Find a customer", `Type the customer's id and press Enter.${hint}`);
}

function showDocument() {
  const [file] = $("document").files;
  $("attach").textContent = file?.name ?? "Attach a document…";
  $("detach").hidden = !file;
}

function showFailure({ reason, message }) {
  if (reason === "capture-cancelled") announce("idle", "Cancelled", sentence(message));
  else announce("bad", "That did not work", sentence(message));
}

async function find() {
  const subject = $("subject").value.trim();
  if (subject !== customer) forgetCustomer();
  const found = await call("GetTemplate", { subject }).catch((failure) => failure);
  if (signing || subject !== $("subject").value.trim()) return;
  customer = subject;
  offer(null);
  clearResult();
  if (NOT_ENROLLED.includes(found.reason)) {
    announce("idle", "Not enrolled", "Check the id. To enrol, check the customer's ID first; they will sign five times.");
    offer("enrol");
  } else if (found instanceof Failure) {
    showFailure(found);
  } else if (found.template.state in UNUSABLE) {
    announce("doubt", "Check other ID", UNUSABLE[found.template.state]);
  } else {
    const { failures, lockedForS } = found.template;
    const history = failures ? `${plural(failures, "failed attempt")} in a row. ` : "";
    if (lockedForS) announce("bad", "Locked", `${history}Wait ${lockedForS} s, or ask a manager to unlock.`);
    else announce("idle", "Ready to verify", `${history}Say what the customer is agreeing to, then verify.`);
    offer("verify");
  }
  focusOnOffer();
}

function showProgress({ stage, sample, samples, note, ink }) {
  const waiting = stage === "STAGE_WAITING";
  const headline = samples ? `Signature ${sample} of ${samples}` : waiting ? "Waiting for the customer" : "Signing";
  const ask = virtualPad ? "Sign on the pad below." : "Ask the customer to sign on the pad.";
  announce("busy", headline, sentence(note) || (waiting ? ask : "The customer is signing."));
  $("samples").hidden = !samples;
  if (samples) Object.assign($("samples"), { max: samples, value: sample - 1 });
  if (waiting) virtualPad?.wipe();
  if (waiting || ink) showInk(ink);
}

// `prepare` gives the request, and `conclude` shows the result.
async function takeSignatures(method, prepare, conclude) {
  signing = new AbortController();
  clearResult();
  announce("busy", "Starting", "");
  $("controls").disabled = true;
  $("cancel").hidden = false;
  $("banner").focus();
  try {
    const request = { subject: customer, liveInk: true, ...(await prepare()) };
    for await (const { progress, result } of stream(method, request, signing.signal)) {
      if (result) conclude(result);
      else showProgress(progress);
    }
  } catch (failure) {
    showInk(null);
    showFailure(failure);
  }
  signing = null;
  $("controls").disabled = false;
  $("cancel").hidden = $("samples").hidden = true;
  focusOnOffer();
  virtualPad?.wipe();
  status.refresh();
}

function concludeEnrolment({ enrolled, refusal }) {
  showInk(null); // it is a reference now
  if (!enrolled) return announce("doubt", "Not enrolled", sentence(refusal));
  announce("good", "Enrolled", "The customer's signature can now be verified.");
  offer("verify");
}

async function verifyRequest() {
  const request = { text: $("text").value.trim(), maxPrompts: 2 };
  const [file] = $("document").files;
  if (!file) return request;
  if (file.size > MOST_DOCUMENT_BYTES) throw new Failure("document", "the document is over 256 MiB");
  const content = await file.arrayBuffer().catch(() => {
    throw new Failure("document", "the document has changed or cannot be read; attach it again");
  });
  return { ...request, documentSha256: toBase64(await crypto.subtle.digest("SHA-256", content)) };
}

function concludeVerification({ outcome, advice, requestId, textDisplayed }) {
  const { word, tone } = OUTCOMES[outcome];
  const unseen = $("text").value.trim() && !textDisplayed && outcome !== "OUTCOME_LOCKED";
  announce(tone, word, sentence(advice) + (unseen ? " The pad did not show the text." : ""));
  if (outcome !== "OUTCOME_ACCEPTED") return;
  accepted = requestId;
  $("receipt").hidden = false;
  // This text and document have been signed for; the next signature is for something else.
  $("verify").reset();
  showDocument();
}

async function saveReceipt() {
  const requestId = accepted;
  const { picture, mediaType } = await call("GetReceipt", { requestId });
  const href = URL.createObjectURL(new Blob([fromBase64(picture)], { type: mediaType }));
  Object.assign(element("a"), { href, download: `signature-${requestId}.png` }).click();
  URL.revokeObjectURL(href);
}

function onSubmit(form, action) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit("find", find);
onSubmit("verify", () => takeSignatures("Verify", verifyRequest, concludeVerification));
$("subject").addEventListener("input", forgetCustomer);
$("enrol").addEventListener("click", () => takeSignatures("Enroll", () => ({}), concludeEnrolment));
$("attach").addEventListener("click", () => $("document").click());
$("document").addEventListener("change", showDocument);
$("detach").addEventListener("click", () => {
  $("document").value = "";
  showDocument();
  $("attach").focus();
});
$("cancel").addEventListener("click", () => signing?.abort());
$("receipt").addEventListener("click", () => saveReceipt().catch(showFailure));
document.addEventListener("keydown", ({ key }) => key === "Escape" && signing?.abort());

status.addEventListener("pick", ({ detail: subject }) => {
  if (signing) return;
  $("subject").value = subject;
  find();
});
status.addEventListener("pad", ({ detail: pad }) => {
  $("pad").hidden = !pad.virtual;
  if (!pad.virtual || virtualPad) return;
  virtualPad = new VirtualPad($("screen"));
  if (customer === null) forgetCustomer();
});

forgetCustomer();
status.refresh();
