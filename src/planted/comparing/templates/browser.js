// The example browser of the shortcut study.
(() => {
  const runs = JSON.parse(byId("browser-data").textContent);
  const [model, shortcut, failures] = ["model", "shortcut", "failures"].map(byId);
  let place = 0;

  function line(example, method) {
    const { scores, precision } = example.methods[method];
    const name = element("div", method);
    name.append(element("small", precision === 1 ? "✓ found" : `✗ precision ${precision.toFixed(2)}`));
    const text = element("div", "", "text");
    text.dir = "auto";
    example.pieces.forEach(([gap, piece], at) => text.append(gap, shaded(piece, scores[at] / 99, example.truth.includes(at))));
    const row = element("div", "", "explained");
    row.append(name, text);
    return row;
  }

  function show(step) {
    const own = runs.filter((run) => run.model === model.value);
    offer(shortcut, own.map((run) => [run.shortcut]));
    const run = own.find((run) => run.shortcut === shortcut.value);
    offer(failures, [["", "all examples"], ...run.methods.map((method) => [method, `failures of ${method}`])]);
    const examples = run.examples.filter((example) => !failures.value || example.methods[failures.value]?.precision < 1);
    place = step && examples.length ? (place + step + examples.length) % examples.length : 0;
    const example = examples[place];
    byId("previous").disabled = byId("next").disabled = examples.length < 2;
    byId("position").textContent = example
      ? `${place + 1} of ${examples.length}: example ${example.id}, planted label “${example.label}”, predicted “${example.predicted}”.`
      : `No failure among the ${run.examples.filter((each) => each.methods[failures.value]).length} examples shown here.`;
    const methods = run.methods.filter((method) => example?.methods[method]); // limits leave some examples with fewer
    byId("example").replaceChildren(...methods.map((method) => line(example, method)));
  }

  offer(model, [...new Set(runs.map((run) => run.model))].map((name) => [name]));
  for (const select of [model, shortcut, failures]) select.addEventListener("change", () => show(0));
  byId("previous").addEventListener("click", () => show(-1));
  byId("next").addEventListener("click", () => show(1));
  show(0);
})();
