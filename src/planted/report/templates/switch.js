// Each `switch` element gets a menu for each key of its panels. A menu offers what the menus before it leave possible.
for (const box of document.querySelectorAll(".switch")) {
  const panels = [...box.querySelectorAll(":scope > [data-keys]")].map((node) => [node, new Map(JSON.parse(node.dataset.keys))]);
  const controls = Object.assign(document.createElement("div"), { className: "controls" });
  const menus = [...(panels[0]?.[1].keys() ?? [])].map((name) => {
    const label = Object.assign(document.createElement("label"), { textContent: name });
    const select = label.appendChild(document.createElement("select"));
    select.addEventListener("change", show);
    controls.append(label);
    return [name, select];
  });

  function show() {
    let left = panels;
    for (const [name, select] of menus) {
      const choices = [...new Set(left.map(([, keys]) => String(keys.get(name))))];
      const chosen = choices.includes(select.value) ? select.value : choices[0];
      select.replaceChildren(...choices.map((choice) => new Option(choice, choice, false, choice === chosen)));
      left = left.filter(([, keys]) => String(keys.get(name)) === chosen);
    }
    for (const panel of panels) panel[0].hidden = !left.includes(panel);
  }

  box.prepend(controls);
  show();
}
