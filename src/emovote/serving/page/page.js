"use strict";
// Texts and labels only ever become text nodes.
const PAUSE_MS = 400;
const FAINTEST = 0.1; // of the strongest word's effect; fainter ones are not marked
const STRONGEST = 5;
const LEVELS = ["none", "low", "moderate", "high"];

const byId = (id) => document.getElementById(id);
const languageNames = new Intl.DisplayNames("en", { type: "language", fallback: "none" });
let key = "", model, chosen, explanation, asking, pause;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

async function call(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const options = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const content = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.ok && content) return content;
  const error = new Error(content?.error ?? `The server answered with status ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

function showProblem(error) {
  const locked = error.status === 401;
  byId("problem").textContent = locked ? (key ? "That is not the key." : "") : error.message;
  byId("result").hidden = byId("why").hidden = true;
  if (locked) showForm("unlock", "key");
}

function showForm(form, field) {
  for (const id of ["unlock", "ask"]) byId(id).hidden = id !== form;
  byId(field).focus();
}

function languageName(code) {
  const tag = model.languages[code];
  return (tag && languageNames.of(tag)) ?? code;
}

async function start() {
  try {
    model = await call("model");
  } catch (error) {
    return showProblem(error);
  }
  const select = byId("language"), codes = Object.keys(model.languages);
  const options = codes.map((code) => new Option(languageName(code), code));
  if (model.language && !codes.includes(model.language)) {
    options.push(new Option(model.language, model.language));
  }
  options.sort((one, other) => one.text.localeCompare(other.text));
  select.replaceChildren(select.options[0], ...options);
  select.value = model.language;
  select.hidden = byId("language-label").hidden = codes.length < 2;
  byId("probability").textContent = model.probabilities ? "Probability" : "Score";
  byId("probability").hidden = !model.tracks.a;
  byId("intensity").hidden = !model.tracks.b;
  byId("marks").hidden = !model.tracks.a || model.one_label;
  byId("api").hidden = !model.asks_an_api;
  byId("problem").textContent = "";
  showForm("ask", "text");
}

async function ask() {
  clearTimeout(pause);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const text = byId("text").value, language = byId("language").value;
  byId("problem").textContent = "";
  if (!text.trim()) {
    byId("result").hidden = byId("why").hidden = true;
    return;
  }
  byId("result").ariaBusy = byId("why").ariaBusy = "true";
  const answers = {};
  try {
    for (const track of Object.keys(model.tracks)) {
      const { results } = await call("predict", { texts: [text], language, track }, signal);
      answers[track] = results[0];
    }
  } catch (error) {
    return signal.aborted || showProblem(error);
  }
  showAnswers(answers, language);
  await explain({ text, language, track: answers.a ? "a" : "b" }, signal);
}

async function explain(body, signal) {
  explanation = null;
  byId("why").hidden = !chosen;
  if (model.asks_an_api) {
    showWords("They are not shown for a model with an API member, which is paid for every text.");
  } else {
    showWords("Leaving out each word in turn…");
    try {
      explanation = await call("explain", body, signal);
      showWords("");
    } catch (error) {
      if (signal.aborted) return;
      showWords(error.message);
    }
  }
  byId("why").ariaBusy = "false";
}

function showAnswers({ a, b }, language) {
  const first = a ?? b, score = (label) => first.scores[label] ?? -Infinity;
  const every = new Set(Object.values(model.tracks).flatMap((track) => track.labels));
  const labels = [...every].filter((label) => (a?.labels[label] ?? b?.labels[label]) != null);
  const ranked = labels.toSorted((one, other) => score(other) - score(one));
  const found = ranked.filter((label) => first.labels[label] > 0);
  chosen = found[0] ?? ranked[0];

  const named = found.flatMap((label, place) => [place ? ", " : "Found: ", make("bdi", "", label)]);
  const nothing = labels.length ? "No emotion found" : "The model gave no answer";
  byId("verdict").replaceChildren(...(found.length ? named : [nothing]));
  const lacking = [...every].filter((label) => !labels.includes(label));
  byId("reading").textContent = reading(first, language, lacking);
  const hadFocus = byId("emotions").contains(document.activeElement);
  const cuts = model.one_label ? {} : model.tracks.a?.cut_points[a.assumed_language] ?? {};
  byId("emotions").replaceChildren(...labels.map((label) => {
    const row = make("tr", found.includes(label) ? "found" : "", choice(label));
    if (a) row.append(make("td", "", probability(a.scores[label], cuts[label]?.[0])));
    if (b) row.append(make("td", "", intensity(b.labels[label], b.scores[label])));
    return row;
  }));
  if (hadFocus) byId("emotions").querySelector(":checked")?.focus();
  byId("words").lang = model.languages[first.assumed_language] ?? "";
  byId("result").ariaBusy = "false";
  byId("result").hidden = false;
}

function reading({ assumed_language: code, truncated, refused }, given, lacking) {
  const notes = [];
  if (code === "unseen") notes.push("Read as a language that the model never saw.");
  else if (code && code !== "und") {
    const name = languageName(code);
    notes.push(given ? `Read as ${name}.` : `Assumed to be ${name}, the model’s closest language.`);
  }
  if (refused) notes.push("An API refused this text, so only other voters read it.");
  else if (lacking.length) notes.push(`Not learnt in this language: ${lacking.join(", ")}.`);
  if (truncated) notes.push("A member read only the start of the text.");
  return notes.join(" ");
}

function choice(label) {
  const radio = Object.assign(make("input"), { type: "radio", name: "emotion" });
  radio.checked = label === chosen;
  radio.onchange = () => {
    chosen = label;
    showWords(byId("why-note").textContent);
  };
  const name = make("label", "", model.asks_an_api ? "" : radio, make("bdi", "", label));
  return Object.assign(make("th", "", name), { scope: "row" });
}

function probability(score, cut) {
  if (score == null) return "–";
  const share = (value) => `${Math.min(Math.max(value, 0), 1) * 100}%`;
  const bar = make("span", "bar", make("span", "fill"));
  bar.firstChild.style.width = share(score);
  if (cut != null) bar.appendChild(make("span", "cut")).style.left = share(cut);
  const number = model.probabilities ? `${Math.round(score * 100)}%` : score.toFixed(2);
  return make("div", "measure", bar, make("span", "number", number));
}

function intensity(level, score) {
  if (level == null) return "–";
  const pips = [1, 2, 3].map((own) => make("span", own <= level ? "on" : ""));
  const word = make("span", level ? "" : "soft", LEVELS[level]);
  const measure = make("div", "measure", make("span", "pips", ...pips), word);
  measure.title = `${level} of 3` + (score == null ? "" : `, from a score of ${score.toFixed(2)}`);
  return measure;
}

function showWords(note) {
  byId("chosen").textContent = chosen;
  byId("why-note").textContent = note;
  byId("explanation").hidden = !explanation;
  if (!explanation) return;
  const { pieces, track } = explanation, inPoints = track === "a" && model.probabilities;
  const effect = (piece) => piece.effects?.[chosen] ?? 0, size = (piece) => Math.abs(effect(piece));
  const signed = (piece) => (effect(piece) > 0 ? "+" : "−") +
    (inPoints ? Math.round(size(piece) * 100) : size(piece).toFixed(2));
  const largest = Math.max(0.1, ...pieces.map(size)); // so that slight effects look slight
  const marked = pieces.filter((piece) => size(piece) >= largest * FAINTEST);
  marked.sort((one, other) => size(other) - size(one));

  byId("words").replaceChildren(...pieces.map((piece) => {
    if (!marked.includes(piece)) return piece.text;
    const mark = make("mark", effect(piece) > 0 ? "for" : "against", piece.text);
    mark.style.setProperty("--strength", size(piece) / largest);
    mark.title = signed(piece);
    return mark;
  }));
  byId("strongest").replaceChildren(...[["for", "Raise it", 1], ["against", "Lower it", -1]].flatMap(
    ([side, title, sign]) => {
      const own = marked.filter((piece) => effect(piece) * sign > 0).slice(0, STRONGEST);
      const entries = own.map((piece) =>
        make("span", "", make("bdi", "", piece.text), " ", make("span", "soft", signed(piece))));
      if (!own.length) entries.push(make("span", "soft", "no single word"));
      return [make("dt", "", make("mark", side, title)), make("dd", "", ...entries)];
    }));
  byId("method").textContent = "Each number is what a word adds to the " +
    (inPoints ? "probability, in points" : track === "a" ? "score" : "intensity") +
    ", found by leaving it out. Choose another emotion in the table to see its words.";
}

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  key = byId("key").value.trim().replace(/[^!-~]/g, " "); // a header takes nothing else
  start();
};
byId("ask").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
byId("text").onkeydown = (event) => {
  // While Chinese or Japanese is composed, Enter picks a character. Safari says so only by 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  ask();
};
// Answers follow the typing, unless each one costs money.
byId("ask").oninput = () => {
  clearTimeout(pause);
  if (!model.asks_an_api) pause = setTimeout(ask, PAUSE_MS);
};
start();
