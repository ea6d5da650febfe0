// The example browser. The corpus's text reaches the page through textContent alone, so it cannot become markup.
(() => {
  const byId = (id) => document.getElementById(id);
  const runs = JSON.parse(byId("browser-data").textContent);
  const [model, shortcut, failures] = ["model", "shortcut", "failures"].map(byId);
  let place = 0;

  function element(tag, text = "", className = "") {
    return Object.assign(document.createElement(tag), { textContent: text, className });
  }

  function offer(select, choices) {
    const chosen = select.value;
    select.replaceChildren(...choices.map(([value, text = value]) => new Option(text, value)));
    if (choices.some(([value]) => value === chosen)) select.value = chosen;
  }

  function line(example, method) {
    const { scores, precision } = example.methods[method];
    const name = element("div", method);
    name.append(element("small", precision === 1 ? "✓ found" : `✗ precision ${precision.toFixed(2)}`));
    const text = element("div", "", "text");
    text.dir = "auto";
    example.pieces.forEach(([gap, piece], at) => {
      const token = element("span", piece, example.truth.includes(at) ? "planted" : "");
      const score = scores[at] / 99;
      token.style.background = `rgba(${score < 0 ? "230,159,0" : "56,150,220"},${0.8 * Math.abs(score)})`;
      token.classList.toggle("against", score < -0.1);
      token.title = `${score.toFixed(2)} of the largest score`;
      text.append(gap, token);
    });
    const row = element("div", "", "explained");
    row.append(name, text);
    return row;
  }

  function show(step) {
    const own = runs.filter((run) => run.model === model.value);
    offer(shortcut, own.map((run) => [run.shortcut]));
    const run = own.find((run) => run.shortcut === shortcut.value);
    offer(failures, [["", "all examples"], ...run.methods.map((method) => [method, `failures of ${method}`])]);
    const examples = run.examples.filter((example) => !failures.value || example.methods[failures.value].precision < 1);
    place = step && examples.length ? (place + step + examples.length) % examples.length : 0;
    const example = examples[place];
    byId("previous").disabled = byId("next").disabled = examples.length < 2;
    byId("position").textContent = example
      ? `${place + 1} of ${examples.length}: example ${example.id}, planted label “${example.label}”, predicted “${example.predicted}”.`
      : `No failure among the ${run.examples.length} examples shown here.`;
    byId("example").replaceChildren(...(example ? run.methods.map((method) => line(example, method)) : []));
  }

  offer(model, [...new Set(runs.map((run) => run.model))].map((name) => [name]));
  for (const select of [model, shortcut, failures]) select.addEventListener("change", () => show(0));
  byId("previous").addEventListener("click", () => show(-1));
  byId("next").addEventListener("click", () => show(1));
  show(0);
})();
