// The example browser of the shortcut study. Its data comes from examples.py, and its helpers from dom.js.
(() => {
  const SCALE = 99; // the size of an example's largest score
  const runs = JSON.parse(byId("browser-data").textContent);
  const modelMenu = byId("model");
  const shortcutMenu = byId("shortcut");
  const failureMenu = byId("failures");
  let position = 0;

  // Returns a row with the method's name and the example's text, shaded by that method's scores.
  function explanationRow(example, method) {
    const { scores, precision } = example.methods[method];
    const name = element("div", method);
    name.append(element("small", precision === 1 ? "✓ found" : `✗ precision ${precision.toFixed(2)}`));
    const text = element("div", "", "text");
    text.dir = "auto";
    example.pieces.forEach(([gap, piece], index) => {
      text.append(gap, shaded(piece, scores[index] / SCALE, example.truth.includes(index)));
    });
    const row = element("div", "", "explained");
    row.append(name, text);
    return row;
  }

  // Fills the menus that depend on the chosen model, and returns the run that they select.
  function selectedRun() {
    const modelRuns = runs.filter((run) => run.model === modelMenu.value);
    offer(shortcutMenu, modelRuns.map((run) => [run.shortcut]));
    const run = modelRuns.find((run) => run.shortcut === shortcutMenu.value);
    const failureOptions = run.methods.map((method) => [method, `failures of ${method}`]);
    offer(failureMenu, [["", "all examples"], ...failureOptions]);
    return run;
  }

  // Moves by `step` examples, or back to the first if it is 0, and shows that example.
  function show(step) {
    const run = selectedRun();
    const failingMethod = failureMenu.value;
    let examples = run.examples;
    if (failingMethod) examples = examples.filter((example) => example.methods[failingMethod]?.precision < 1);
    byId("previous").disabled = examples.length < 2;
    byId("next").disabled = examples.length < 2;

    if (examples.length === 0) {
      const explained = run.examples.filter((example) => example.methods[failingMethod]);
      byId("position").textContent = `No failure among the ${explained.length} examples shown here.`;
      byId("example").replaceChildren();
      return;
    }
    position = step === 0 ? 0 : (position + step + examples.length) % examples.length;
    const example = examples[position];
    byId("position").textContent =
      `${position + 1} of ${examples.length}: example ${example.id}, ` +
      `planted label “${example.label}”, predicted “${example.predicted}”.`;
    const methods = run.methods.filter((method) => example.methods[method]); // limits leave some examples with fewer
    byId("example").replaceChildren(...methods.map((method) => explanationRow(example, method)));
  }

  const modelNames = new Set(runs.map((run) => run.model));
  offer(modelMenu, [...modelNames].map((name) => [name]));
  for (const menu of [modelMenu, shortcutMenu, failureMenu]) menu.addEventListener("change", () => show(0));
  byId("previous").addEventListener("click", () => show(-1));
  byId("next").addEventListener("click", () => show(1));
  show(0);
})();
