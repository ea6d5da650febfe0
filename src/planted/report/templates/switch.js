// Each `switch` element gets a menu for each key of its panels. A menu offers what the menus before it leave possible.
for (const box of document.querySelectorAll(".switch")) {
  const panels = [...box.querySelectorAll(":scope > [data-keys]")].map((node) => [node, new Map(JSON.parse(node.dataset.keys))]);
  const controls = element("div", "", "controls");
  const menus = [...(panels[0]?.[1].keys() ?? [])].map((name) => {
    const label = element("label", name);
    const select = label.appendChild(element("select"));
    select.addEventListener("change", show);
    controls.append(label);
    return [name, select];
  });

  function show() {
    let left = panels;
    for (const [name, select] of menus) {
      offer(select, [...new Set(left.map(([, keys]) => String(keys.get(name))))].map((choice) => [choice]));
      left = left.filter(([, keys]) => String(keys.get(name)) === select.value);
    }
    for (const panel of panels) panel[0].hidden = !left.includes(panel);
  }

  box.prepend(controls);
  show();
}
