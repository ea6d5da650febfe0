// The gallery of the guided study.
(() => {
  const cells = JSON.parse(byId("gallery-data").textContent);
  const menus = ["model", "objective", "lambda", "class", "prediction", "cue"].map(byId);
  const [model, objective, lambda, ...filters] = menus;
  const distinct = (values) => [...new Set(values)].map((value) => [value]);

  function picture(source, captions) {
    const figure = element("figure", "", "strip");
    const image = Object.assign(element("img", "", "pixels"), { src: source, alt: captions.join(", ") });
    const caption = element("figcaption");
    caption.append(...captions.map((name) => element("small", name)));
    figure.append(image, caption);
    return figure;
  }

  function maps(setting, input, shown) {
    const box = element("div");
    box.append(element("small", `${setting.objective}: predicted “${shown.predicted}”`));
    if (input.image) box.append(picture(shown.maps, setting.methods));
    else setting.methods.forEach((method, row) => {
      const text = element("div", "", "text");
      text.append(element("small", `${method}: `));
      input.tokens.forEach(([token, cue], at) => text.append(shaded(token, shown.maps[row][at] / 15, cue), " "));
      box.append(text);
    });
    return box;
  }

  function show() {
    const { inputs, settings } = cells[model.value];
    offer(objective, distinct([...settings.slice(1), settings[0]].map((each) => each.objective)));
    const own = settings.filter((each) => each.objective === objective.value);
    offer(lambda, distinct(own.map((each) => each.lambda)));
    const setting = own.find((each) => each.lambda === lambda.value);
    const traits = (shown) => [inputs[shown.input].label, shown.case, inputs[shown.input].cue];
    filters.forEach((menu, at) => offer(menu, [["", "all"], ...distinct(setting.shown.map((shown) => traits(shown)[at]).sort())]));
    const left = setting.shown.filter((shown) => traits(shown).every((trait, at) => ["", trait].includes(filters[at].value)));
    byId("position").textContent = `${left.length} input(s), on which ${setting.seeds} seed(s) agree.`;
    byId("maps").replaceChildren(...left.map((shown) => {
      const input = inputs[shown.input];
      const [row, name, both] = [element("div", "", "explained"), element("div", input.label), element("div", "", "cards")];
      name.append(element("small", `${input.cue} cue; ${shown.case}`), ...(input.image ? [picture(input.image, ["input", "mask"])] : []));
      const unguided = setting !== settings[0] && settings[0].shown.find((each) => each.input === shown.input);
      both.append(maps(setting, input, shown), ...(unguided ? [maps(settings[0], input, unguided)] : []));
      row.append(name, both);
      return row;
    }));
  }

  offer(model, distinct(Object.keys(cells)));
  for (const menu of menus) menu.addEventListener("change", show);
  show();
})();
