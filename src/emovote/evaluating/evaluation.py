"""Label a table's texts, set the labels beside its own, and name all that cannot be scored."""

from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emovote.core.languages import NO_LANGUAGE, language_code
from emovote.data.copies import originals
from emovote.data.folds import text_group
from emovote.data.own.guess import Hints
from emovote.evaluating.gold import Gold, read_gold
from emovote.labelling.thresholds import threshold_of
from emovote.model.loaded import CHUNK_TEXTS, Model, Threshold
from emovote.model.manifest import read_manifest
from emovote.model.shared import model_folder
from emovote.reporting.figures import Answers, CutPoints, Figures, measure
from emovote.reporting.plain import THIN
from emovote.runtime.errors import EmovoteError
from emovote.runtime.progress import progress


@dataclass(frozen=True)
class Evaluation:
    answers: Answers
    figures: Figures
    unscored: dict[str, list[str]]  # labels, by the reason
    notes: list[str]


def evaluate(options: Namespace, hints: Hints) -> Evaluation:
    folder = model_folder(options.model)
    manifest = read_manifest(folder)
    gold = read_gold(
        options.file, hints, manifest, options.track or min(manifest.tracks), options.rows
    )
    model = Model(folder, dict(options.allow_api), options.spending_cap)
    graded = bool((gold.values > 1).any(axis=None))
    by_default = "b" if graded and "b" in model.tracks and not options.threshold else None
    track = model.track(options.track or by_default)
    in_model, in_file = model.labels(track), gold.values.columns[gold.values.notna().any()].tolist()
    if set(in_model).isdisjoint(in_file):
        raise EmovoteError(
            f"{options.file} has the labels {', '.join(in_file)}, and the model has none of them, "
            f"but {', '.join(in_model)}. Rename them, or name the right columns with --labels."
        )
    languages = gold.rows["language"]
    if options.language:
        languages = pd.Series(options.language, index=languages.index)
    threshold = threshold_of(options.threshold, in_model)
    answers = _answers(model, track, threshold, gold, languages)
    if np.isnan(answers.gold + answers.given).all():
        raise EmovoteError(
            f"the model leaves {', '.join(sorted(set(in_file) & set(in_model)))} blank in all "
            "these texts, as it does with a label that it did not learn in their language."
        )
    figures = measure(answers)
    pooled = figures.pooled()
    unscored = {
        "only_in_file": sorted(set(in_file) - set(in_model)),
        "only_in_model": sorted(set(in_model) - set(in_file)),
        "left_blank": sorted(set(in_file) & set(in_model) - set(pooled["label"])),
    }
    notes = (
        gold.notes + _on_reading(model, answers, graded) + _on_labels(answers, figures, unscored)
    )
    return Evaluation(answers, figures, unscored, notes)


def _answers(
    model: Model, track: str, threshold: Threshold, gold: Gold, languages: pd.Series
) -> Answers:
    texts, parts = gold.rows["text"], []
    with progress("Labelling", len(texts), "rows", len(texts) > CHUNK_TEXTS) as bar:
        for start in range(0, len(texts), CHUNK_TEXTS):
            chunk = [own.iloc[start : start + CHUNK_TEXTS].tolist() for own in (texts, languages)]
            parts.append(model.label(chunk[0], chunk[1], track, threshold))
            bar.update(len(chunk[0]))
    labels = sorted({*model.labels(track), *gold.values.columns})

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for part in parts])

    def by_label(cells: np.ndarray) -> np.ndarray:
        return pd.DataFrame(cells, columns=model.manifest.labels).reindex(columns=labels).to_numpy()

    columns = model.columns(track, scores=True)
    codes = {name: language_code(name) or NO_LANGUAGE for name in languages.unique()}
    rows = {
        "language": languages.map(codes).to_numpy(),
        "read_as": np.array(columns.languages)[joined("language")],
        "guessed": joined("guessed"),
        "group": [text_group(text, 0) for text in originals(texts)],
    }
    truth = gold.values.reindex(columns=labels).to_numpy(dtype=np.float32)
    are_probabilities = track == "a" and model.manifest.format > 1
    return Answers(
        track,
        columns.one_label,
        labels,
        _cut_points(model, track, threshold),
        pd.DataFrame(rows),
        np.minimum(truth, 1) if track == "a" else truth,
        by_label(joined("labels")),
        by_label(joined("scores")) if are_probabilities else np.full_like(truth, np.nan),
    )


def _cut_points(model: Model, track: str, threshold: Threshold) -> CutPoints:
    given = model.thresholds(threshold, track)
    moved = {} if given is None else pd.Series(given, model.manifest.labels).dropna().to_dict()
    return {
        language: {label: [moved[label]] if label in moved else cuts for label, cuts in own.items()}
        for language, own in model.cut_points(track).items()
    }


def _on_reading(model: Model, answers: Answers, graded: bool) -> list[str]:
    notes = []
    guessed = answers.rows["read_as"][answers.rows["guessed"]].value_counts()
    if len(guessed) and len(model.languages(answers.track)) > 1:
        commonest = ", ".join(f"{code} {count:,}" for code, count in guessed[:5].items())
        notes.append(f"Given none of the model's languages, texts were read as: {commonest}.")
    if graded and answers.track == "a":
        notes.append("The file has intensities, and any above 0 counts as present.")
    if not graded and answers.track == "b":
        notes.append("The model gives 0 to 3, but the file has no intensity above 1.")
    if answers.track == "a" and model.manifest.format == 1:
        notes.append("A model of format 1 gives no probabilities, so it has no calibration error.")
    return notes


def _on_labels(answers: Answers, figures: Figures, unscored: dict[str, list[str]]) -> list[str]:
    pooled, score = figures.pooled(), "pearson" if answers.track == "b" else "f1"
    unknown = pd.Series(np.isnan(answers.gold).sum(axis=0), index=answers.labels)[pooled["label"]]
    apart = figures.by_language()
    apart = apart[apart[score].isna() & apart["label"].isin(pooled.dropna(subset=score)["label"])]
    why = "the intensity never varies" if answers.track == "b" else "no row has them"

    def counted(counts: pd.Series) -> list[str]:
        return [f"{label} {count:,}" for label, count in counts[counts > 0].items()]

    lists = {
        "Not scored, since the model lacks them": unscored["only_in_file"],
        "Not scored, since the file lacks them": unscored["only_in_model"],
        "Not scored, since the model leaves them blank in these texts": unscored["left_blank"],
        "Cells that the model left blank, and that are not scored": counted(
            pooled.set_index("label")["unanswered"]
        ),
        "Cells that are unknown in the file, and that are not scored": counted(unknown),
        f"Left out of the means, where the task's scorer would count 0, since {why}": [
            *pooled["label"][pooled[score].isna()],
            *(apart["label"] + " in " + apart["language"]),
        ],
        f"Too thin to trust, with under {THIN} positives": pooled["label"][
            pooled["positives"].between(1, THIN - 1)
        ].tolist(),
    }
    notes = [f"{what}: {', '.join(names)}." for what, names in lists.items() if names]
    if answers.one_label and (others := (~answers.choices()[0]).sum()):
        notes.append(
            f"Rows without exactly one label, left out of accuracy and the matrix: {others:,}."
        )
    if answers.one_label and unscored["only_in_file"]:
        notes.append("For accuracy, a row whose label the model lacks counts as wrong.")
    return notes
