// Each `switch` element holds panels, which are labelled with keys such as a data set and a model. It gets a menu for each
// key, and shows the panels that match all menus. A menu offers only what the menus before it leave possible.
for (const container of document.querySelectorAll(".switch")) {
  const panels = [];
  for (const node of container.querySelectorAll(":scope > [data-keys]")) {
    panels.push({ node, keys: new Map(JSON.parse(node.dataset.keys)) });
  }

  const controls = element("div", "", "controls");
  const menus = new Map();
  const keyNames = panels.length ? panels[0].keys.keys() : [];
  for (const name of keyNames) {
    const label = element("label", name);
    const select = label.appendChild(element("select"));
    select.addEventListener("change", show);
    controls.append(label);
    menus.set(name, select);
  }

  function show() {
    let matching = panels;
    for (const [name, select] of menus) {
      const valueOf = (panel) => String(panel.keys.get(name));
      const values = [...new Set(matching.map(valueOf))];
      offer(select, values.map((value) => [value]));
      matching = matching.filter((panel) => valueOf(panel) === select.value);
    }
    for (const panel of panels) panel.node.hidden = !matching.includes(panel);
  }

  container.prepend(controls);
  show();
}
