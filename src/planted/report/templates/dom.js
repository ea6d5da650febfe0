// Helpers for the pages' scripts. A corpus's text reaches the page through textContent alone, so it cannot become markup.
const byId = (id) => document.getElementById(id);

// Returns a new element that holds this text.
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Fills a menu with [value, text] choices, and keeps the chosen one where it can.
function offer(select, choices) {
  const chosen = select.value;
  const options = choices.map(([value, text = value]) => new Option(text, value));
  select.replaceChildren(...options);
  if (choices.some(([value]) => value === chosen)) select.value = chosen;
}

// Returns an element for a token, shaded by a score from -1 to 1. A planted token is boxed.
function shaded(text, score, boxed) {
  const token = element("span", text, boxed ? "planted" : "");
  const colour = score < 0 ? {{ negative_colour|tojson }} : {{ positive_colour|tojson }};
  const opacity = {{ max_opacity }} * Math.abs(score);
  token.style.background = `rgba(${colour},${opacity})`;
  token.classList.toggle("against", score < {{ underline_below }});
  token.title = `${score.toFixed(2)} of the largest score`;
  return token;
}
