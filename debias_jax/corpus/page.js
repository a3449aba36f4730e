const form = document.getElementById("filters");
const records = [...document.getElementById("records").children].map((item) => ({
  item,
  types: [...item.querySelectorAll("[data-type]")].map((mark) => mark.dataset.type),
  text: item.querySelector("p").textContent.toLowerCase(),
  id: item.querySelector(".id").textContent.toLowerCase(),
}));

function filter(ticked, query, intent) {
  let shown = 0;
  for (const { item, types, text, id } of records) {
    const matches =
      (text.includes(query) || id === query || id === `id ${query}`) &&
      (!ticked.length || types.some((type) => ticked.includes(type))) &&
      (!intent || item.dataset.intent === intent);
    item.hidden = !matches;
    shown += matches;
  }
  document.getElementById("shown").textContent = shown.toLocaleString("en");
}

form.addEventListener("input", () => filter(
  [...form.querySelectorAll("input:checked")].map((box) => box.value),
  form.elements.search.value.trim().toLowerCase(),
  form.elements.intent?.value,
));
form.addEventListener("reset", () => filter([], ""));
form.addEventListener("submit", (event) => event.preventDefault());
