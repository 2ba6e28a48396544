// Stores a draft of the student's answers, and downloads them as a file to submit. The page contains no answer key.
const form = document.forms[0];
const { format, version, sheet, draft } = form.dataset;
const studentInput = /** @type {HTMLInputElement} */ (form.querySelector("#student"));
const answerInputs = [...form.querySelectorAll("input")].filter((input) => "blank" in input.dataset);
const statusElement = /** @type {Element} */ (form.querySelector("[role=status]"));
let lastSaveTime = 0;

/** Each input has its own key, so two tabs never overwrite each other's answers. @param {HTMLInputElement} input */
const getStorageKey = (input) => `autograd-lite/${draft}/${input.dataset.blank ?? ""}`;

function restoreDraft() {
  for (const input of [studentInput, ...answerInputs]) {
    const value = localStorage.getItem(getStorageKey(input));
    if (value !== null && value !== input.value) input.value = value;
  }
}

try {
  restoreDraft();
  form.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLInputElement) localStorage.setItem(getStorageKey(target), target.value);
  });
  addEventListener("storage", restoreDraft);
  addEventListener("focus", restoreDraft);
} catch {
  // A sandboxed page has no storage, and the sheet works without it.
}

form.addEventListener("input", () => {
  if (lastSaveTime) statusElement.textContent = "Your answers changed after you saved them. Save again.";
});

form.querySelector("button")?.addEventListener("click", () => {
  // A browser renames a download whose name is taken, so each file name has a distinct timestamp.
  lastSaveTime = Math.max(Date.now(), lastSaveTime + 1000);
  const saved = new Date(lastSaveTime).toISOString().replace(/\.\d+/, "");
  const answers = Object.fromEntries(answerInputs.map((input) => [input.dataset.blank, input.value]));
  const record = { format, version: Number(version), student: studentInput.value, sheet, saved, answers };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(record, null, 1)], { type: "application/json" }));
  link.download = `answers-${sheet}-${saved.replace(/[-:]/g, "")}.json`;
  link.click();
  const emptyNumbers = answerInputs.filter((input) => !input.value.trim()).map((input) => input.closest("li")?.value);
  const warning = emptyNumbers.length ? ` Blanks still empty: number ${emptyNumbers.join(", ")}.` : "";
  statusElement.textContent = `Hand in ${link.download}.${warning}`;
});
