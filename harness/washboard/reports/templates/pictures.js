// Enlarges the picture that is clicked. Left and right move along its row.

const enlarged = document.getElementById("enlarged");
let row = [];
let place = 0;

function enlarge(index) {
  place = (index + row.length) % row.length;
  const [small, large] = [row[place], enlarged].map((holder) => holder.querySelector("img"));
  Object.assign(large, { src: small.src, alt: small.alt });
  enlarged.querySelector("figcaption").textContent = small.alt;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest(".enlarge");
  if (button) {
    const pictures = button.closest(".pictures");
    row = [...pictures.querySelectorAll(".enlarge")];
    enlarge(row.indexOf(button));
    enlarged.querySelector(".key").innerHTML = pictures.querySelector(".key")?.innerHTML ?? "";
    enlarged.showModal();
  } else if (target.dataset.step) enlarge(place + Number(target.dataset.step));
  else if (enlarged.contains(target)) enlarged.close();
});

enlarged.addEventListener("keydown", ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) enlarge(place + step);
});
