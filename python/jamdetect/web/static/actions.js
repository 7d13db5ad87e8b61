// The operator's actions. Each one that succeeds makes the current view load again.

import { postJson } from "./api.js";
import { html } from "./dom.js";
import { formatSource } from "./format.js";

const { button, div, form, h2, input, label, p, textarea } = html;
export const CHANGE_EVENT = "historychange";

export function renderAcknowledgeButton(event) {
  const acknowledged = !event.acknowledged;
  const onclick = () => runAction(() => postJson(`api/events/${event.key}`, { acknowledged }));
  return button({ onclick }, acknowledged ? "Acknowledge" : "Undo acknowledgement");
}

export function renderNoteButton(event) {
  const onclick = () =>
    showDialog({
      title: "Note",
      content: label("It appears in the CSV and the report.",
        textarea({ name: "note", maxlength: 2000, rows: 4 }, event.note)),
      submitText: "Save",
      submit: ({ note }) => postJson(`api/events/${event.key}`, { note }),
    });
  return button({ onclick }, event.note ? "Edit note" : "Add note");
}

/** `source` is an event or a source, with `station` and `source_id`. */
export function renderSourceButtons(source, hasHarmlessEvent) {
  if (!source.source_id) return null;
  const postChange = (change) =>
    postJson("api/sources", { station: source.station, source_id: source.source_id, ...change });
  const editName = () =>
    showDialog({
      title: `Name source ${source.source_id}`,
      content: label("Name", input({ name: "name", maxlength: 100, value: source.source_name })),
      submitText: "Save",
      submit: postChange,
    });
  const accept = () =>
    showDialog({
      title: `Accept ${formatSource(source)} as known?`,
      content: p("Its harmless transmissions will no longer be reported. If it jams, that still is."),
      submitText: "Accept",
      submit: () => postChange({ accepted: true }),
    });
  const revoke = () => runAction(() => postChange({ accepted: false }));
  return [
    button({ onclick: editName }, "Name source"),
    source.accepted
      ? button({ onclick: revoke }, "Undo accept")
      : hasHarmlessEvent && button({ onclick: accept }, "Accept as known"),
  ];
}

export function renderRetrainButton(station) {
  const force = station.state === "jammed";
  const onclick = () =>
    showDialog({
      title: `Retrain ${station.station}?`,
      content: [
        p("What it receives next becomes its clean reference. It detects nothing while it trains."),
        force && p({ class: "notice jammed" },
          "The band is jammed now. A jammer that is learned as normal is no longer reported."),
      ],
      submitText: force ? "Retrain anyway" : "Retrain",
      submit: () => postJson("api/retrain", { station: station.station, force }),
    });
  return button({ onclick }, "Retrain…");
}

async function runAction(sendRequest) {
  try {
    await sendRequest();
    dispatchEvent(new Event(CHANGE_EVENT));
  } catch (error) {
    showDialog({ title: "The action failed", content: p(error.message) });
  }
}

/** Shows a modal form. It stays open with the error if `submit` fails, so no input is lost. */
function showDialog({ title, content, submitText, submit }) {
  const dialog = document.querySelector("dialog");
  const errorText = p({ class: "notice jammed", hidden: true });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
      dispatchEvent(new Event(CHANGE_EVENT));
    } catch (error) {
      Object.assign(errorText, { hidden: false, textContent: error.message });
    }
  };
  const buttons = div({ class: "buttons" },
    button({ type: "button", onclick: () => dialog.close() }, submit ? "Cancel" : "Close"),
    submit && button({ class: "primary" }, submitText));
  dialog.replaceChildren(form({ onsubmit }, h2(title), content, errorText, buttons));
  dialog.showModal();
}
