// The gallery of the guided study. gallery.py describes its data.
(() => {
  const MAP_LEVELS = 15; // the largest absolute value in a stored map
  const galleries = JSON.parse(byId("gallery-data").textContent);
  const modelMenu = byId("model");
  const objectiveMenu = byId("objective");
  const lambdaMenu = byId("lambda");
  // Each filter has a menu, and reads its value from an input and a setting's result for that input.
  const filters = [
    { menu: byId("class"), read: (input, result) => input.label },
    { menu: byId("prediction"), read: (input, result) => result.case },
    { menu: byId("cue"), read: (input, result) => input.cue },
  ];

  // Returns a menu's choices, with one for each distinct value.
  function choicesOf(values) {
    return [...new Set(values)].map((value) => [value]);
  }

  // Returns a picture of several squares, with a caption under each.
  function picture(source, captions) {
    const image = element("img", "", "pixels");
    image.src = source;
    image.alt = captions.join(", ");
    const caption = element("figcaption");
    for (const text of captions) caption.append(element("small", text));
    const figure = element("figure", "", "strip");
    figure.append(image, caption);
    return figure;
  }

  // Returns a text's tokens, shaded by one method's map, with the cues boxed.
  function shadedText(method, tokens, map) {
    const line = element("div", "", "text");
    line.append(element("small", `${method}: `));
    tokens.forEach(([token, isCue], position) => line.append(shaded(token, map[position] / MAP_LEVELS, isCue), " "));
    return line;
  }

  // Returns a card with one setting's prediction and maps for an input.
  function card(setting, input, result) {
    const box = element("div");
    box.append(element("small", `${setting.objective}: predicted “${result.predicted}”`));
    if (input.image) {
      box.append(picture(result.maps, setting.methods));
    } else {
      setting.methods.forEach((method, index) => box.append(shadedText(method, input.tokens, result.maps[index])));
    }
    return box;
  }

  // Returns the gallery's row for an input, with the chosen setting's card beside the unguided model's.
  function galleryRow(input, result, setting, unguided) {
    const heading = element("div", input.label);
    heading.append(element("small", `${input.cue} cue; ${result.case}`));
    if (input.image) heading.append(picture(input.image, ["input", "mask"]));

    const cards = element("div", "", "cards");
    cards.append(card(setting, input, result));
    const unguidedResult = unguided.shown.find((other) => other.input === result.input);
    if (setting !== unguided && unguidedResult) cards.append(card(unguided, input, unguidedResult));

    const row = element("div", "", "explained");
    row.append(heading, cards);
    return row;
  }

  // Fills the menus of objectives and lambdas, and returns the setting that is chosen in them.
  function chooseSetting(settings) {
    offer(objectiveMenu, choicesOf(settings.map((setting) => setting.objective)));
    const ofObjective = settings.filter((setting) => setting.objective === objectiveMenu.value);
    offer(lambdaMenu, choicesOf(ofObjective.map((setting) => setting.lambda)));
    return ofObjective.find((setting) => setting.lambda === lambdaMenu.value);
  }

  // Fills the filters' menus, and returns the setting's results that pass all filters.
  function filterResults(setting, inputs) {
    let passing = setting.shown;
    for (const { menu, read } of filters) {
      const valueOf = (result) => read(inputs[result.input], result);
      offer(menu, [["", "all"], ...choicesOf(setting.shown.map(valueOf).sort())]);
      if (menu.value !== "") passing = passing.filter((result) => valueOf(result) === menu.value);
    }
    return passing;
  }

  function show() {
    const { inputs, settings } = galleries[modelMenu.value];
    const [unguided, ...guided] = settings;
    const setting = chooseSetting([...guided, unguided]);
    const results = filterResults(setting, inputs);
    byId("position").textContent = `${results.length} input(s), on which ${setting.seeds} seed(s) agree.`;
    const rows = results.map((result) => galleryRow(inputs[result.input], result, setting, unguided));
    byId("maps").replaceChildren(...rows);
  }

  offer(modelMenu, choicesOf(Object.keys(galleries)));
  const menus = [modelMenu, objectiveMenu, lambdaMenu, ...filters.map((filter) => filter.menu)];
  for (const menu of menus) menu.addEventListener("change", show);
  show();
})();
