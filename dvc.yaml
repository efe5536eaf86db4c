# check -> fetch -> split -> train or search_prompts -> infer -> stack -> vote -> evaluate
#       -> export, submit -> teach -> vote_student -> export_student -> report
#
# A stage's deps are its data, and then the code that can change its result. src/emovote/runtime/
# cannot, so editing a progress bar, a message or the cluster's plumbing retrains nothing.

stages:
  check:
    desc: Validate every parameter, and find the base models, before anything expensive runs.
    cmd: python src/run_stage.py check
    params:
      - params.yaml:
    deps: [data/sources, data/start, prompts, src]
    outs:
      # `persist` turns the run cache off, so that a return to earlier params is checked too.
      - data/checked: {persist: true}

  fetch:
    desc: Download and verify, or copy, the chosen languages and tracks.
    cmd: python src/run_stage.py fetch
    params: [data]
    deps: [
      data/checked, 'data/sources/${data.source}',
      src/emovote/core, src/emovote/data, src/emovote/pipeline/fetch.py]
    outs: [data/raw]

  split:
    desc: Merge the tracks, drop leaked rows, assign folds, and put the test labels apart.
    cmd: python src/run_stage.py split
    params: [data, split]
    deps: [
      data/raw,
      src/emovote/core, src/emovote/data, src/emovote/pipeline/split.py]
    outs: [data/splits, data/test_labels.parquet, data/origins.parquet]
    plots:
      - metrics/dropped.csv: {cache: false, template: bar_horizontal, x: count, y: what}

  # Each kind of member has two stages. This kind is first, so that a bad key shows at once.
  search_prompts:
    desc: PAI's Algorithm 1. Find the best prompts for a language model, and score held-out rows.
    matrix: {member: '${run.members.prompted}'}
    cmd: python src/run_stage.py train prompted ${item.member}
    params: [seed, 'models.prompted.${item.member}']
    deps: [
      data/checked, data/splits/train.parquet, prompts,
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/prompting, src/emovote/members/kinds/prompted.py, src/emovote/pipeline/train.py]
    outs: &trained
      - models/${item.member}
      - scores/members/${item.member}/train.parquet
    plots:
      - metrics/curves/${item.member}/search.csv: {cache: false, x: round, y: score}

  infer_prompted:
    desc: Score dev and test.
    matrix: {member: '${run.members.prompted}'}
    cmd: python src/run_stage.py infer prompted ${item.member}
    deps: [
      data/splits, 'models/${item.member}',
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/prompting, src/emovote/members/kinds/prompted.py, src/emovote/members/inference,
      src/emovote/pipeline/infer.py]
    outs: &scored
      - scores/members/${item.member}/dev.parquet
      - scores/members/${item.member}/test.parquet
      - scores/members/${item.member}/probes.safetensors

  train_lexical:
    desc: Fit a linear model on character and word n-grams, and score the held-out folds.
    matrix: {member: '${run.members.lexical}'}
    cmd: python src/run_stage.py train lexical ${item.member}
    params: [seed, 'models.lexical.${item.member}']
    deps: [
      data/checked, data/splits/train.parquet,
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/linear, src/emovote/members/kinds/lexical.py,
      src/emovote/pipeline/train.py]
    outs: *trained

  infer_lexical:
    desc: Score dev and test.
    matrix: {member: '${run.members.lexical}'}
    cmd: python src/run_stage.py infer lexical ${item.member}
    deps: [
      data/splits, 'models/${item.member}',
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/linear, src/emovote/members/kinds/lexical.py,
      src/emovote/members/inference, src/emovote/pipeline/infer.py]
    outs: *scored

  train_embedding:
    desc: Fit kernel ridge on a frozen encoder, and score the held-out folds.
    matrix: {member: '${run.members.embedding}'}
    cmd: python src/run_stage.py train embedding ${item.member}
    params: [seed, 'models.embedding.${item.member}']
    deps: [
      data/checked, data/splits/train.parquet, data/start,
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/linear,
      src/emovote/members/kinds/embedding.py, src/emovote/pipeline/train.py]
    outs: *trained

  infer_embedding:
    desc: Score dev and test.
    matrix: {member: '${run.members.embedding}'}
    cmd: python src/run_stage.py infer embedding ${item.member}
    deps: [
      data/splits, 'models/${item.member}',
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/linear,
      src/emovote/members/kinds/embedding.py, src/emovote/members/inference,
      src/emovote/pipeline/infer.py]
    outs: *scored

  train_encoder:
    desc: Fit an encoder's upper layers, and score the held-out folds.
    matrix: {member: '${run.members.encoder}'}
    cmd: python src/run_stage.py train encoder ${item.member}
    params: [seed, 'models.encoder.${item.member}']
    deps: [
      data/checked, data/splits/train.parquet, data/start,
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/training,
      src/emovote/members/kinds/encoder.py, src/emovote/pipeline/train.py]
    outs: *trained
    plots: &curves
      - metrics/curves/${item.member}/loss.csv: {cache: false, x: epochs_run, y: loss}
      - metrics/curves/${item.member}/validation.csv: {cache: false, x: epochs_run, y: validation}

  infer_encoder:
    desc: Score dev and test.
    matrix: {member: '${run.members.encoder}'}
    cmd: python src/run_stage.py infer encoder ${item.member}
    deps: [
      data/splits, 'models/${item.member}',
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/training,
      src/emovote/members/kinds/encoder.py, src/emovote/members/inference,
      src/emovote/pipeline/infer.py]
    outs: *scored

  train_bert:
    desc: Fit the second paper's BERT, and score the held-out folds.
    matrix: {member: '${run.members.bert}'}
    cmd: python src/run_stage.py train bert ${item.member}
    params: [seed, 'models.bert.${item.member}']
    deps: [
      data/checked, data/splits/train.parquet, data/start, data/splits/dev.parquet,
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/training,
      src/emovote/members/kinds/encoder.py, src/emovote/members/kinds/bert.py,
      src/emovote/pipeline/train.py]
    outs: *trained
    plots: *curves

  infer_bert:
    desc: Score dev and test.
    matrix: {member: '${run.members.bert}'}
    cmd: python src/run_stage.py infer bert ${item.member}
    deps: [
      data/splits, 'models/${item.member}',
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/training,
      src/emovote/members/kinds/encoder.py, src/emovote/members/kinds/bert.py,
      src/emovote/members/inference, src/emovote/pipeline/infer.py]
    outs: *scored

  train_llm:
    desc: Fit a language model with AdaLoRA, and score the held-out folds.
    matrix: {member: '${run.members.llm}'}
    cmd: python src/run_stage.py train llm ${item.member}
    params: [seed, 'models.llm.${item.member}']
    deps: [
      data/checked, data/splits/train.parquet,
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/training, src/emovote/members/kinds/llm.py,
      src/emovote/pipeline/train.py]
    outs: *trained
    plots: *curves

  infer_llm:
    desc: Score dev and test.
    matrix: {member: '${run.members.llm}'}
    cmd: python src/run_stage.py infer llm ${item.member}
    deps: [
      data/splits, 'models/${item.member}',
      src/emovote/core, src/emovote/members/contract, src/emovote/members/reading,
      src/emovote/members/backbones, src/emovote/members/training, src/emovote/members/kinds/llm.py,
      src/emovote/members/inference, src/emovote/pipeline/infer.py]
    outs: *scored

  stack:
    desc: PAI's first round. Learn labels from the members' out-of-fold scores.
    matrix: {stacker: '${run.stackers}', track: '${data.tracks}'}
    cmd: python src/run_stage.py stack ${item.stacker} ${item.track}
    params:
      - seed
      - run.members
      - stackers.${run.stacker_recipe}.shared
      - stackers.${run.stacker_recipe}.${item.stacker}
    deps: [
      data/splits, scores/members,
      src/emovote/core, src/emovote/ensemble/outputs.py, src/emovote/ensemble/roster.py,
      src/emovote/ensemble/stacking, 'src/emovote/ensemble/stackers/${item.stacker}.py',
      src/emovote/pipeline/stack.py]
    outs: ['scores/stackers/${item.track}/${item.stacker}']

  vote:
    desc: PAI's second round. Weight the members and stackers on dev, and label by their vote.
    matrix: {track: '${data.tracks}'}
    cmd: python src/run_stage.py vote ${item.track}
    params: [run.members, run.stackers, 'votes.${run.vote_recipe}']
    deps: [
      data/splits, scores,
      src/emovote/core, src/emovote/ensemble, src/emovote/pipeline/vote.py]
    outs: ['predictions/${item.track}']

  evaluate:
    desc: The official metrics, for every member, every stacker and the vote.
    cmd: python src/run_stage.py evaluate
    params: [data, split, run.members]
    deps: [
      data/splits, data/test_labels.parquet, predictions,
      src/emovote/core, src/emovote/ensemble, src/emovote/reporting,
      src/emovote/pipeline/evaluate.py]
    outs:
      - metrics/scores.csv: {cache: false}
      - metrics/intervals.csv: {cache: false}
      - metrics/labels.csv: {cache: false}
      - metrics/means.csv: {cache: false}
      - metrics/confusion.csv: {cache: false}
      - metrics/tables.md: {cache: false}
    metrics:
      - metrics/summary.json: {cache: false}
    plots:
      - metrics/plots/system.csv: {cache: false, template: bar_horizontal, x: score, y: system}
      - metrics/plots/language.csv: {cache: false, template: bar_horizontal, x: score, y: language}
      - metrics/plots/emotion.csv: {cache: false, template: bar_horizontal, x: score, y: emotion}

  learn_languages:
    desc: Learn to tell the languages apart, for new texts that come without one.
    cmd: python src/run_stage.py learn_languages
    deps: [
      data/splits/train.parquet,
      src/emovote/core, src/emovote/members/linear, src/emovote/model/languages.py,
      src/emovote/pipeline/learn_languages.py]
    outs: [models/languages.safetensors]

  export:
    desc: The members that vote, the stackers and the votes, as one folder that labels new text.
    cmd: python src/run_stage.py export
    params: [data, split, run.members, run.stackers, 'votes.${run.vote_recipe}', prices, export]
    deps: [
      'data/sources/${data.source}', data/start, data/splits, models, scores, predictions,
      metrics/scores.csv, metrics/intervals.csv, metrics/labels.csv, metrics/means.csv,
      metrics/confusion.csv,
      src/emovote/core, src/emovote/data, src/emovote/ensemble, src/emovote/exporting,
      src/emovote/members, src/emovote/model, src/emovote/prompting, src/emovote/reporting,
      src/emovote/pipeline/export.py]
    outs: [model]

  submit:
    desc: The vote's test labels, checked and zipped in the organisers' format.
    cmd: python src/run_stage.py submit
    deps: [
      data/splits, predictions,
      src/emovote/core, src/emovote/ensemble, src/emovote/reporting, src/emovote/pipeline/submit.py]
    outs: [submission]

  teach:
    desc: Teach a small network from the members, write it as ONNX, and score the held-out rows.
    matrix: {student: '${run.students}'}
    cmd: python src/run_stage.py teach ${item.student}
    params: [seed, run.members, 'students.${item.student}']
    deps: [
      data/splits, models, scores/members,
      src/emovote/core, src/emovote/data, src/emovote/ensemble, src/emovote/members,
      src/emovote/model, src/emovote/prompting, src/emovote/student, src/emovote/pipeline/teach.py]
    outs: ['students/models/${item.student}', 'students/scores/${item.student}']
    plots:
      - metrics/curves/${item.student}/loss.csv: {cache: false, x: epoch, y: loss}

  vote_student:
    desc: Weight a student's network and the n-grams, and fit their cut points.
    matrix: {student: '${run.students}'}
    cmd: python src/run_stage.py vote_student ${item.student}
    params: [run.members.lexical, votes.student]
    deps: [
      data/splits, scores/members, 'students/scores/${item.student}',
      src/emovote/core, src/emovote/ensemble, src/emovote/student/places.py,
      src/emovote/pipeline/vote_student.py]
    outs: ['students/predictions/${item.student}']

  export_student:
    desc: A student's scores, its model and card, and its speed and size beside the teacher's.
    matrix: {student: '${run.students}'}
    cmd: python src/run_stage.py export_student ${item.student}
    params: [data, split, run.members, votes.student, export]
    deps: [
      'data/sources/${data.source}', data/splits, data/start, data/test_labels.parquet, model,
      models, 'students/models/${item.student}', 'students/scores/${item.student}',
      'students/predictions/${item.student}',
      src/emovote/core, src/emovote/data, src/emovote/ensemble, src/emovote/exporting,
      src/emovote/members, src/emovote/model, src/emovote/prompting, src/emovote/reporting,
      src/emovote/student/places.py, src/emovote/pipeline/export_student.py]
    outs:
      - model-${item.student}
      - metrics/students/${item.student}: {cache: false}
    metrics:
      - metrics/students/${item.student}.json: {cache: false}

  report:
    desc: One offline page of the results, a chart of them, and the most doubtful labels.
    cmd: python src/run_stage.py report
    params: [data, split, run]
    deps: [
      'data/sources/${data.source}', data/splits, data/origins.parquet, predictions,
      metrics/dropped.csv, metrics/intervals.csv, metrics/scores.csv, metrics/labels.csv,
      metrics/means.csv, metrics/confusion.csv, metrics/students,
      src/emovote/core, src/emovote/data, src/emovote/ensemble, src/emovote/reporting,
      src/emovote/student/places.py, src/emovote/pipeline/report.py]
    outs:
      - report.html
      - doubtful-labels.xlsx
      - metrics/chart.svg: {cache: false}
