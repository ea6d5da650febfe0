// A corpus's text reaches the page through textContent alone, so it cannot become markup.
const byId = (id) => document.getElementById(id);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Fills a menu with [value, text] choices, and keeps the chosen one where it can.
function offer(select, choices) {
  const chosen = select.value;
  select.replaceChildren(...choices.map(([value, text = value]) => new Option(text, value)));
  if (choices.some(([value]) => value === chosen)) select.value = chosen;
}

// A token, shaded by a score from -1 to 1.
function shaded(text, score, boxed) {
  const token = element("span", text, boxed ? "planted" : "");
  token.style.background = `rgba(${ {{ colours|tojson }}[Number(score < 0)] },${ {{ strongest }} * Math.abs(score) })`;
  token.classList.toggle("against", score < -0.1);
  token.title = `${score.toFixed(2)} of the largest score`;
  return token;
}
