// Fill the team switcher when it opens and as a name is typed. Without this, its form leads to the page of teams.
const switcher = document.querySelector(".switcher");
const typed = switcher?.querySelector("input[name=q]");

async function listTeams() {
  const asked = typed.value;
  const answer = await fetch(`${typed.form.action}?${new URLSearchParams({ q: asked })}`);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  // A slow answer must not replace that of a later keystroke.
  if (asked !== typed.value) return;
  const list = switcher.querySelector(".team-list");
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(...page.querySelectorAll("main .team-list li"));
  if (hadFocus) (list.querySelector("a") ?? typed).focus();
}

function moveFocus(step) {
  const stops = [typed, ...switcher.querySelectorAll("a")];
  stops[stops.indexOf(document.activeElement) + step]?.focus();
}

if (switcher) {
  typed.addEventListener("input", listTeams);
  switcher.addEventListener("toggle", () => {
    if (switcher.open) {
      typed.focus();
      listTeams();
    }
  });
  switcher.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      switcher.open = false;
      switcher.querySelector("summary").focus();
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      moveFocus(event.key === "ArrowDown" ? 1 : -1);
    }
  });
  document.addEventListener("click", (event) => {
    if (!switcher.contains(event.target)) switcher.open = false;
  });
}
