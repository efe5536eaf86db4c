# check -> fetch -> split -> train or search_prompts -> infer -> stack -> vote -> evaluate
#       -> export, submit, report
#
# A stage's deps list the source files that it uses, so an edit reruns only what it can change.

stages:
  check:
    desc: Validate every parameter, and find the base models, before anything expensive runs.
    cmd: python src/run_stage.py check
    params:
      - params.yaml:
    deps:
      - data/sources
      - prompts
      - src
    outs:
      # `persist` turns the run cache off, so that a return to earlier params is checked too.
      - data/checked: {persist: true}

  fetch:
    desc: Download and verify, or copy, the chosen languages and tracks.
    cmd: python src/run_stage.py fetch
    params:
      - data
    deps:
      - data/checked
      - data/sources/${data.source}
      - src/emovote/data/fetch.py
      - src/emovote/data/formats/names.py
      - src/emovote/data/own/layout.py
      - src/emovote/data/source.py
      - src/emovote/runtime
      - src/emovote/stages/fetch.py
      - src/run_stage.py
    outs:
      - data/raw

  split:
    desc: Merge the tracks, drop leaked rows, assign folds, and put the test labels apart.
    cmd: python src/run_stage.py split
    params:
      - seed
      - data
      - split
    deps:
      - data/raw
      - src/emovote/data/folds.py
      - src/emovote/data/formats
      - src/emovote/data/labels.py
      - src/emovote/data/own
      - src/emovote/data/source.py
      - src/emovote/data/split.py
      - src/emovote/data/tables.py
      - src/emovote/data/task_csv.py
      - src/emovote/runtime
      - src/emovote/stages/split.py
      - src/run_stage.py
    outs:
      - data/splits
      - data/test_labels.parquet
    plots:
      - metrics/dropped.csv: {cache: false, template: bar_horizontal, x: count, y: what}

  # First, so that a bad key shows before hours of training.
  search_prompts:
    desc: PAI's Algorithm 1. Find the best prompts for a language model, and score held-out rows.
    matrix:
      member: ${run.members.prompted}
    cmd: python src/run_stage.py train prompted ${item.member}
    params:
      - seed
      - models.prompted.${item.member}
    deps:
      - data/checked
      - data/splits/train.parquet
      - prompts
      - src/emovote/data/folds.py
      - src/emovote/data/tables.py
      - src/emovote/members/contract.py
      - src/emovote/members/prompted.py
      - src/emovote/prompting
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/train.py
      - src/run_stage.py
    outs:
      - models/${item.member}
      - scores/members/${item.member}/train.parquet
    plots:
      - metrics/curves/${item.member}/search.csv: {cache: false, x: round, y: score}

  infer_prompted:
    desc: Score dev and test.
    matrix:
      member: ${run.members.prompted}
    cmd: python src/run_stage.py infer prompted ${item.member}
    deps:
      - data/splits/dev.parquet
      - data/splits/test.parquet
      - models/${item.member}
      - src/emovote/data/folds.py
      - src/emovote/data/tables.py
      - src/emovote/members/contract.py
      - src/emovote/members/inference.py
      - src/emovote/members/probes.py
      - src/emovote/members/prompted.py
      - src/emovote/prompting
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/infer.py
      - src/run_stage.py
    outs:
      - scores/members/${item.member}/dev.parquet
      - scores/members/${item.member}/test.parquet
      - scores/members/${item.member}/probes.safetensors

  train_lexical:
    desc: Fit a linear model on character and word n-grams, and score the held-out folds.
    matrix:
      member: ${run.members.lexical}
    cmd: python src/run_stage.py train lexical ${item.member}
    params:
      - seed
      - models.lexical.${item.member}
    deps:
      - data/checked
      - data/splits/train.parquet
      - src/emovote/data/tables.py
      - src/emovote/members/contract.py
      - src/emovote/members/lexical.py
      - src/emovote/members/ngrams.py
      - src/emovote/members/per_language.py
      - src/emovote/members/ridge.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/stages/train.py
      - src/run_stage.py
    outs:
      - models/${item.member}
      - scores/members/${item.member}/train.parquet

  infer_lexical:
    desc: Score dev and test.
    matrix:
      member: ${run.members.lexical}
    cmd: python src/run_stage.py infer lexical ${item.member}
    deps:
      - data/splits/dev.parquet
      - data/splits/test.parquet
      - models/${item.member}
      - src/emovote/data/tables.py
      - src/emovote/members/contract.py
      - src/emovote/members/inference.py
      - src/emovote/members/lexical.py
      - src/emovote/members/ngrams.py
      - src/emovote/members/per_language.py
      - src/emovote/members/probes.py
      - src/emovote/members/ridge.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/stages/infer.py
      - src/run_stage.py
    outs:
      - scores/members/${item.member}/dev.parquet
      - scores/members/${item.member}/test.parquet
      - scores/members/${item.member}/probes.safetensors

  train_embedding:
    desc: Fit kernel ridge on a frozen encoder, and score the held-out folds.
    matrix:
      member: ${run.members.embedding}
    cmd: python src/run_stage.py train embedding ${item.member}
    params:
      - seed
      - models.embedding.${item.member}
    deps:
      - data/checked
      - data/splits/train.parquet
      - src/emovote/data/tables.py
      - src/emovote/members/attention.py
      - src/emovote/members/backbone.py
      - src/emovote/members/batches.py
      - src/emovote/members/contract.py
      - src/emovote/members/embedding.py
      - src/emovote/members/int8.py
      - src/emovote/members/per_language.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/ridge.py
      - src/emovote/members/tokens.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/stages/train.py
      - src/run_stage.py
    outs:
      - models/${item.member}
      - scores/members/${item.member}/train.parquet

  infer_embedding:
    desc: Score dev and test.
    matrix:
      member: ${run.members.embedding}
    cmd: python src/run_stage.py infer embedding ${item.member}
    deps:
      - data/splits/dev.parquet
      - data/splits/test.parquet
      - models/${item.member}
      - src/emovote/data/tables.py
      - src/emovote/members/attention.py
      - src/emovote/members/backbone.py
      - src/emovote/members/batches.py
      - src/emovote/members/contract.py
      - src/emovote/members/embedding.py
      - src/emovote/members/inference.py
      - src/emovote/members/int8.py
      - src/emovote/members/per_language.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/probes.py
      - src/emovote/members/ridge.py
      - src/emovote/members/tokens.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/stages/infer.py
      - src/run_stage.py
    outs:
      - scores/members/${item.member}/dev.parquet
      - scores/members/${item.member}/test.parquet
      - scores/members/${item.member}/probes.safetensors

  train_encoder:
    desc: Fit an encoder's upper layers, and score the held-out folds.
    matrix:
      member: ${run.members.encoder}
    cmd: python src/run_stage.py train encoder ${item.member}
    params:
      - seed
      - models.encoder.${item.member}
    deps:
      - data/checked
      - data/splits/train.parquet
      - src/emovote/data/tables.py
      - src/emovote/members/attention.py
      - src/emovote/members/backbone.py
      - src/emovote/members/batches.py
      - src/emovote/members/contract.py
      - src/emovote/members/encoder.py
      - src/emovote/members/frozen_cache.py
      - src/emovote/members/int8.py
      - src/emovote/members/network.py
      - src/emovote/members/neural.py
      - src/emovote/members/objectives.py
      - src/emovote/members/optimizer.py
      - src/emovote/members/parallel.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/tokens.py
      - src/emovote/members/training.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/train.py
      - src/run_stage.py
    outs:
      - models/${item.member}
      - scores/members/${item.member}/train.parquet
    plots:
      - metrics/curves/${item.member}/loss.csv: {cache: false, x: epochs_run, y: loss}
      - metrics/curves/${item.member}/validation.csv: {cache: false, x: epochs_run, y: validation}

  infer_encoder:
    desc: Score dev and test.
    matrix:
      member: ${run.members.encoder}
    cmd: python src/run_stage.py infer encoder ${item.member}
    deps:
      - data/splits/dev.parquet
      - data/splits/test.parquet
      - models/${item.member}
      - src/emovote/data/tables.py
      - src/emovote/members/attention.py
      - src/emovote/members/backbone.py
      - src/emovote/members/batches.py
      - src/emovote/members/contract.py
      - src/emovote/members/encoder.py
      - src/emovote/members/frozen_cache.py
      - src/emovote/members/inference.py
      - src/emovote/members/int8.py
      - src/emovote/members/network.py
      - src/emovote/members/neural.py
      - src/emovote/members/objectives.py
      - src/emovote/members/optimizer.py
      - src/emovote/members/parallel.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/probes.py
      - src/emovote/members/tokens.py
      - src/emovote/members/training.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/infer.py
      - src/run_stage.py
    outs:
      - scores/members/${item.member}/dev.parquet
      - scores/members/${item.member}/test.parquet
      - scores/members/${item.member}/probes.safetensors

  train_bert:
    desc: Fit the second paper's BERT, and score the held-out folds.
    matrix:
      member: ${run.members.bert}
    cmd: python src/run_stage.py train bert ${item.member}
    params:
      - seed
      - models.bert.${item.member}
    deps:
      - data/checked
      - data/splits/train.parquet
      - data/splits/dev.parquet
      - src/emovote/data/tables.py
      - src/emovote/members/attention.py
      - src/emovote/members/backbone.py
      - src/emovote/members/batches.py
      - src/emovote/members/bert.py
      - src/emovote/members/contract.py
      - src/emovote/members/encoder.py
      - src/emovote/members/frozen_cache.py
      - src/emovote/members/int8.py
      - src/emovote/members/network.py
      - src/emovote/members/neural.py
      - src/emovote/members/objectives.py
      - src/emovote/members/optimizer.py
      - src/emovote/members/parallel.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/tokens.py
      - src/emovote/members/training.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/train.py
      - src/run_stage.py
    outs:
      - models/${item.member}
      - scores/members/${item.member}/train.parquet
    plots:
      - metrics/curves/${item.member}/loss.csv: {cache: false, x: epochs_run, y: loss}
      - metrics/curves/${item.member}/validation.csv: {cache: false, x: epochs_run, y: validation}

  infer_bert:
    desc: Score dev and test.
    matrix:
      member: ${run.members.bert}
    cmd: python src/run_stage.py infer bert ${item.member}
    deps:
      - data/splits/dev.parquet
      - data/splits/test.parquet
      - models/${item.member}
      - src/emovote/data/tables.py
      - src/emovote/members/attention.py
      - src/emovote/members/backbone.py
      - src/emovote/members/batches.py
      - src/emovote/members/bert.py
      - src/emovote/members/contract.py
      - src/emovote/members/encoder.py
      - src/emovote/members/frozen_cache.py
      - src/emovote/members/inference.py
      - src/emovote/members/int8.py
      - src/emovote/members/network.py
      - src/emovote/members/neural.py
      - src/emovote/members/objectives.py
      - src/emovote/members/optimizer.py
      - src/emovote/members/parallel.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/probes.py
      - src/emovote/members/tokens.py
      - src/emovote/members/training.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/infer.py
      - src/run_stage.py
    outs:
      - scores/members/${item.member}/dev.parquet
      - scores/members/${item.member}/test.parquet
      - scores/members/${item.member}/probes.safetensors

  train_llm:
    desc: Fit a language model with AdaLoRA, and score the held-out folds.
    matrix:
      member: ${run.members.llm}
    cmd: python src/run_stage.py train llm ${item.member}
    params:
      - seed
      - models.llm.${item.member}
    deps:
      - data/checked
      - data/splits/train.parquet
      - src/emovote/data/tables.py
      - src/emovote/members/adalora.py
      - src/emovote/members/attention.py
      - src/emovote/members/batches.py
      - src/emovote/members/contract.py
      - src/emovote/members/llm.py
      - src/emovote/members/network.py
      - src/emovote/members/neural.py
      - src/emovote/members/objectives.py
      - src/emovote/members/optimizer.py
      - src/emovote/members/parallel.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/tokens.py
      - src/emovote/members/training.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/train.py
      - src/run_stage.py
    outs:
      - models/${item.member}
      - scores/members/${item.member}/train.parquet
    plots:
      - metrics/curves/${item.member}/loss.csv: {cache: false, x: epochs_run, y: loss}
      - metrics/curves/${item.member}/validation.csv: {cache: false, x: epochs_run, y: validation}

  infer_llm:
    desc: Score dev and test.
    matrix:
      member: ${run.members.llm}
    cmd: python src/run_stage.py infer llm ${item.member}
    deps:
      - data/splits/dev.parquet
      - data/splits/test.parquet
      - models/${item.member}
      - src/emovote/data/tables.py
      - src/emovote/members/adalora.py
      - src/emovote/members/attention.py
      - src/emovote/members/batches.py
      - src/emovote/members/contract.py
      - src/emovote/members/inference.py
      - src/emovote/members/llm.py
      - src/emovote/members/network.py
      - src/emovote/members/neural.py
      - src/emovote/members/objectives.py
      - src/emovote/members/optimizer.py
      - src/emovote/members/parallel.py
      - src/emovote/members/pretrained.py
      - src/emovote/members/probes.py
      - src/emovote/members/tokens.py
      - src/emovote/members/training.py
      - src/emovote/runtime/checkpoints.py
      - src/emovote/runtime/cluster.py
      - src/emovote/runtime/devices.py
      - src/emovote/runtime/errors.py
      - src/emovote/runtime/files.py
      - src/emovote/runtime/hub.py
      - src/emovote/runtime/params.py
      - src/emovote/runtime/progress.py
      - src/emovote/runtime/tensors.py
      - src/emovote/runtime/timings.py
      - src/emovote/scoring.py
      - src/emovote/stages/infer.py
      - src/run_stage.py
    outs:
      - scores/members/${item.member}/dev.parquet
      - scores/members/${item.member}/test.parquet
      - scores/members/${item.member}/probes.safetensors

  stack:
    desc: PAI's first round. Learn labels from the members' out-of-fold scores.
    matrix:
      stacker: ${run.stackers}
      track: ${data.tracks}
    cmd: python src/run_stage.py stack ${item.stacker} ${item.track}
    params:
      - seed
      - run.members
      - stackers.${run.stacker_recipe}.shared
      - stackers.${run.stacker_recipe}.${item.stacker}
    deps:
      - data/splits
      - scores/members
      - src/emovote/data/outputs.py
      - src/emovote/data/tables.py
      - src/emovote/ensemble/roster.py
      - src/emovote/ensemble/stackers/${item.stacker}.py
      - src/emovote/ensemble/stackers/__init__.py
      - src/emovote/ensemble/stackers/trees.py
      - src/emovote/ensemble/stacking.py
      - src/emovote/runtime
      - src/emovote/stages/stack.py
      - src/run_stage.py
    outs:
      - scores/stackers/${item.track}/${item.stacker}

  vote:
    desc: PAI's second round. Weight the members and stackers on dev, and label by their vote.
    matrix:
      track: ${data.tracks}
    cmd: python src/run_stage.py vote ${item.track}
    params:
      - run.members
      - run.stackers
      - votes.${run.vote_recipe}
    deps:
      - data/splits
      - scores
      - src/emovote/data/outputs.py
      - src/emovote/data/tables.py
      - src/emovote/ensemble
      - src/emovote/runtime
      - src/emovote/scoring.py
      - src/emovote/stages/vote.py
      - src/run_stage.py
    outs:
      - predictions/${item.track}

  evaluate:
    desc: The official metrics, for every member, every stacker and the vote.
    cmd: python src/run_stage.py evaluate
    params:
      - run.members
    deps:
      - data/splits
      - data/test_labels.parquet
      - predictions
      - src/emovote/data/outputs.py
      - src/emovote/data/tables.py
      - src/emovote/ensemble/roster.py
      - src/emovote/ensemble/stackers/__init__.py
      - src/emovote/reporting/intervals.py
      - src/emovote/reporting/official.py
      - src/emovote/reporting/scores.py
      - src/emovote/reporting/tables.py
      - src/emovote/runtime
      - src/emovote/scoring.py
      - src/emovote/stages/evaluate.py
      - src/run_stage.py
    metrics:
      - metrics/summary.json: {cache: false}
    outs:
      - metrics/scores.csv: {cache: false}
      - metrics/intervals.csv: {cache: false}
      - metrics/tables.md: {cache: false}
    plots:
      - metrics/plots/system.csv: {cache: false, template: bar_horizontal, x: score, y: system}
      - metrics/plots/language.csv: {cache: false, template: bar_horizontal, x: score, y: language}
      - metrics/plots/emotion.csv: {cache: false, template: bar_horizontal, x: score, y: emotion}

  learn_languages:
    desc: Learn to tell the languages apart, for new texts that come without one.
    cmd: python src/run_stage.py learn_languages
    deps:
      - data/splits/train.parquet
      - src/emovote/data/tables.py
      - src/emovote/members/ngrams.py
      - src/emovote/model/languages.py
      - src/emovote/runtime
      - src/emovote/stages/learn_languages.py
      - src/run_stage.py
    outs:
      - models/languages.safetensors

  export:
    desc: The members that vote, the stackers and the votes, as one folder that labels new text.
    cmd: python src/run_stage.py export
    params:
      - data
      - run
      - votes.${run.vote_recipe}
      - prices
      - export
    deps:
      - data/sources/sample/TERMS.md
      - data/sources/semeval/TERMS.md
      - data/splits/emotions.json
      - models
      - scores
      - predictions
      - metrics/scores.csv
      - src/emovote/data/folds.py
      - src/emovote/data/formats/names.py
      - src/emovote/data/outputs.py
      - src/emovote/data/own/layout.py
      - src/emovote/data/source.py
      - src/emovote/data/tables.py
      - src/emovote/ensemble
      - src/emovote/members/contract.py
      - src/emovote/members/ngrams.py
      - src/emovote/members/probes.py
      - src/emovote/model
      - src/emovote/prompting/account.py
      - src/emovote/prompting/asking.py
      - src/emovote/prompting/backend.py
      - src/emovote/prompting/findings.py
      - src/emovote/prompting/pool.py
      - src/emovote/prompting/search.py
      - src/emovote/reporting/tables.py
      - src/emovote/runtime
      - src/emovote/scoring.py
      - src/emovote/stages/export.py
      - src/run_stage.py
    outs:
      - model

  submit:
    desc: The vote's test labels, checked and zipped in the organisers' format.
    cmd: python src/run_stage.py submit
    deps:
      - data/splits
      - predictions
      - src/emovote/data/outputs.py
      - src/emovote/data/tables.py
      - src/emovote/reporting/submission.py
      - src/emovote/runtime
      - src/emovote/stages/submit.py
      - src/run_stage.py
    outs:
      - submission

  report:
    desc: One offline page of the results, and a chart of them.
    cmd: python src/run_stage.py report
    params:
      - data
      - run
    deps:
      - data/sources/semeval/published.csv
      - data/splits
      - predictions
      - metrics/dropped.csv
      - metrics/intervals.csv
      - metrics/scores.csv
      - metrics/summary.json
      - src/emovote/data/formats/names.py
      - src/emovote/data/outputs.py
      - src/emovote/data/own/layout.py
      - src/emovote/data/source.py
      - src/emovote/data/tables.py
      - src/emovote/ensemble/roster.py
      - src/emovote/ensemble/stackers/__init__.py
      - src/emovote/reporting/intervals.py
      - src/emovote/reporting/mistakes.py
      - src/emovote/reporting/page.py
      - src/emovote/reporting/tables.py
      - src/emovote/reporting/templates
      - src/emovote/runtime
      - src/emovote/stages/report.py
      - src/run_stage.py
    outs:
      - report.html
      - metrics/chart.svg: {cache: false}
