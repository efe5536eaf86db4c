# Every parameter is described in docs/parameters.md of the emovote repository.
# Keep YAML anchors out of this file: `dvc exp run -S` corrupts them.

seed: 0

# What data. The source is a folder under data/sources/.
data:
  source: semeval
  languages: all
  tracks: [a, b]
  cross_lingual: true

split:
  seed: 0
  folds: 5
  prompt_pool: 256
  leak_rules: true
  cross_validate_below: 500

# What runs. To try a profile: dvc exp run -S 'run=${profiles.lexical}'
run:
  members:
    lexical: [ngrams]
    embedding: [labse_frozen]
    encoder: [labse_tuned, roberta_large_english]
    bert: []
    llm: []
    prompted: []
  stackers: []
  stacker_recipe: default
  vote_recipe: default
  students: []

profiles:
  demo:
    members:
      lexical: [ngrams]
      embedding: [minilm_frozen]
      encoder: [minilm_tuned]
      bert: []
      llm: []
      prompted: []
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: default
    vote_recipe: default
    students: [small]
  lexical:
    members:
      lexical: [ngrams]
      embedding: []
      encoder: []
      bert: []
      llm: []
      prompted: []
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: default
    vote_recipe: default
    students: []
  cpu:
    members:
      lexical: [ngrams]
      embedding: [labse_frozen]
      encoder: [labse_tuned, roberta_large_english]
      bert: []
      llm: []
      prompted: []
    stackers: []
    stacker_recipe: default
    vote_recipe: default
    students: []
  large:
    members:
      lexical: [ngrams]
      embedding: [labse_frozen]
      encoder: [labse_tuned, roberta_large_english, xlmr_tuned]
      bert: []
      llm: []
      prompted: []
    stackers: []
    stacker_recipe: default
    vote_recipe: default
    students: []
  tour:
    members:
      lexical: [ngrams]
      embedding: [minilm_frozen]
      encoder: [minilm_tuned]
      bert: [bert_tuned]
      llm: [smollm]
      prompted: [flan_t5]
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: default
    vote_recipe: default
    students: []
  gpu:
    members:
      lexical: [ngrams]
      embedding: [labse_frozen]
      encoder: [labse_full, xlmr_large]
      bert: []
      llm: [qwen_14b]
      prompted: []
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: default
    vote_recipe: default
    students: []
  paper:
    members:
      lexical: []
      embedding: []
      encoder: []
      bert: []
      llm: [gemma_9b, qwen_32b, mistral_24b]
      prompted: [gpt_6_luna, deepseek_flash]
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: paper
    vote_recipe: paper
    students: []
  bert:
    members:
      lexical: []
      embedding: []
      encoder: []
      bert: [bert_paper]
      llm: []
      prompted: []
    stackers: []
    stacker_recipe: default
    vote_recipe: bert
    students: []
  bert-tuned:
    members:
      lexical: []
      embedding: []
      encoder: []
      bert: [bert_tuned]
      llm: []
      prompted: []
    stackers: []
    stacker_recipe: default
    vote_recipe: default
    students: []

# The catalogue of members, by kind. 8/12 is a share of the layers, so it suits any model.
models:
  lexical:
    ngrams:
      longest_characters: 5
      longest_words: 2
      word_share: 0.25
      min_texts: 2
      contrast: 2
      alpha: 1.2
      folds: 5
      languages: all
      transfer: true
  embedding:
    labse_frozen:
      model: sentence-transformers/LaBSE@836121a0533e5664b21c7aacc5d22951f2b8b25b
      max_tokens: 128
      precision: auto
      int8: true
      layer: 8/12
      gamma: 0.5
      landmarks: 4096
      alpha: 0.6
      folds: 5
      languages: all
      transfer: true
    roberta_english_frozen:
      model: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
      max_tokens: 128
      precision: auto
      layer: 10/12
      gamma: 0.5
      landmarks: 4096
      alpha: 0.6
      folds: 5
      languages: [eng]
      transfer: true
    minilm_frozen:
      model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42
      max_tokens: 128
      precision: auto
      layer: 12/12
      gamma: 0.5
      landmarks: 4096
      alpha: 0.6
      folds: 5
      languages: all
      transfer: true
  encoder:
    labse_tuned:
      model: sentence-transformers/LaBSE@836121a0533e5664b21c7aacc5d22951f2b8b25b
      max_tokens: 128
      precision: auto
      int8: true
      frozen_layers: 2/12
      dropped_layers: 2/12
      rank: 32
      head: attention
      cache_gb: 4
      epochs: 2
      patience: 1
      batch_size: 1024
      batch_unit: tokens
      min_steps: 48
      pass_tokens: 2560
      learning_rate: 0.00013
      head_learning_rate: 0.0015
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0
      folds: 1
      languages: all
      transfer: true
    roberta_large_english:
      model: FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59
      max_tokens: 128
      precision: auto
      int8: true
      frozen_layers: 9/24
      dropped_layers: 5/24
      rank: 32
      head: attention
      cache_gb: 4
      epochs: 2
      patience: 1
      batch_size: 640
      batch_unit: tokens
      min_steps: 64
      pass_tokens: 2560
      learning_rate: 0.00008
      head_learning_rate: 0.0015
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0
      folds: 1
      languages: [eng]
      transfer: true
    xlmr_tuned:
      model: FacebookAI/xlm-roberta-large@c23d21b0620b635a76227c604d44e43a9f0ee389
      max_tokens: 128
      precision: auto
      int8: true
      frozen_layers: 7/24
      dropped_layers: 4/24
      rank: 32
      head: attention
      cache_gb: 5
      epochs: 3
      patience: 1
      batch_size: 1024
      batch_unit: tokens
      min_steps: 64
      pass_tokens: 2560
      learning_rate: 0.00008
      head_learning_rate: 0.001
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0
      folds: 1
      languages: all
      transfer: true
    roberta_english:
      model: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
      max_tokens: 128
      precision: auto
      frozen_layers: 2/12
      head: attention
      cache_gb: 4
      epochs: 3
      patience: 1
      batch_size: 2048
      batch_unit: tokens
      min_steps: 64
      pass_tokens: 2560
      learning_rate: 0.00005
      head_learning_rate: 0.001
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0.1
      folds: 1
      languages: [eng]
      transfer: true
    minilm_tuned:
      model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42
      max_tokens: 128
      precision: auto
      frozen_layers: 10/12
      cache_gb: 4
      epochs: 5
      patience: 2
      batch_size: 384
      batch_unit: tokens
      pass_tokens: 2048
      learning_rate: 0.0002
      head_learning_rate: 0.005
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0.1
      folds: 5
      languages: all
      transfer: true
    labse_full:
      model: sentence-transformers/LaBSE@836121a0533e5664b21c7aacc5d22951f2b8b25b
      max_tokens: 128
      precision: auto
      frozen_layers: 2/12
      cache_gb: 8
      epochs: 5
      patience: 2
      batch_size: 2048
      batch_unit: tokens
      pass_tokens: 4096
      learning_rate: 0.00007
      head_learning_rate: 0.001
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0.1
      folds: 5
      languages: all
      transfer: true
    xlmr_large:
      model: FacebookAI/xlm-roberta-large
      max_tokens: 128
      precision: auto
      frozen_layers: 0
      cache_gb: 0
      epochs: 5
      patience: 2
      batch_size: 2048
      batch_unit: tokens
      pass_tokens: 4096
      learning_rate: 0.00002
      head_learning_rate: 0.001
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0.1
      folds: 5
      languages: all
      transfer: true
  bert:
    bert_paper:
      model: google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594
      max_tokens: 128
      precision: auto
      frozen_layers: 8/12
      cache_gb: 4
      head: gated
      head_init: xavier
      loss: zlpr
      epochs: 30
      patience: 5
      stop_on: dev
      stop_metric: f1
      stop_threshold: 0.4
      batch_size: 32
      batch_unit: texts
      pass_tokens: 2048
      learning_rate: 0.00003
      head_learning_rate: 0.00003
      warmup: 0
      schedule: steps
      step_epochs: 10
      step_factor: 0.1
      weight_decay: 0.001
      max_gradient_norm: 0
      dropout: 0.1
      folds: 1
      languages: [eng]
      transfer: false
      long_texts: start
      neutral_rows: false
    bert_tuned:
      model: google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594
      max_tokens: 128
      precision: auto
      frozen_layers: 8/12
      cache_gb: 4
      head: mean
      head_init: base_rates
      loss: bce
      epochs: 3
      patience: 1
      stop_on: fold
      batch_size: 32
      batch_unit: texts
      pass_tokens: 2048
      learning_rate: 0.00015
      head_learning_rate: 0.0015
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0.1
      folds: 5
      languages: [eng]
      transfer: true
  llm:
    gemma_9b:
      model: google/gemma-2-9b-it
      max_tokens: 256
      precision: bfloat16
      four_bit: false
      activation_checkpointing: auto
      processes: 1
      adalora:
        modules: [q_proj, v_proj]
        initial_rank: 128
        target_rank: 64
        alpha: 128
        orthogonality: 0.5
        prune_from: 0.05
        prune_until: 0.3
      epochs: 10
      patience: 2
      batch_size: 32
      batch_unit: texts
      pass_tokens: 2048
      learning_rate: 0.00001
      head_learning_rate: 0.00001
      warmup: 0.03
      weight_decay: 0.01
      folds: 5
      languages: all
      transfer: false
      long_texts: start
      neutral_rows: false
    qwen_32b:
      model: Qwen/Qwen2.5-32B-Instruct
      max_tokens: 256
      precision: bfloat16
      four_bit: false
      activation_checkpointing: auto
      processes: 1
      adalora:
        modules: [q_proj, v_proj]
        initial_rank: 128
        target_rank: 64
        alpha: 128
        orthogonality: 0.5
        prune_from: 0.05
        prune_until: 0.3
      epochs: 10
      patience: 2
      batch_size: 32
      batch_unit: texts
      pass_tokens: 2048
      learning_rate: 0.00001
      head_learning_rate: 0.00001
      warmup: 0.03
      weight_decay: 0.01
      folds: 5
      languages: all
      transfer: false
      long_texts: start
      neutral_rows: false
    mistral_24b:
      model: mistralai/Mistral-Small-24B-Instruct-2501
      max_tokens: 256
      precision: bfloat16
      four_bit: false
      activation_checkpointing: auto
      processes: 1
      adalora:
        modules: [q_proj, v_proj]
        initial_rank: 128
        target_rank: 64
        alpha: 128
        orthogonality: 0.5
        prune_from: 0.05
        prune_until: 0.3
      epochs: 10
      patience: 2
      batch_size: 32
      batch_unit: texts
      pass_tokens: 2048
      learning_rate: 0.00001
      head_learning_rate: 0.00001
      warmup: 0.03
      weight_decay: 0.01
      folds: 5
      languages: all
      transfer: false
      long_texts: start
      neutral_rows: false
    qwen_14b:
      model: Qwen/Qwen2.5-14B-Instruct
      max_tokens: 256
      precision: auto
      four_bit: true
      activation_checkpointing: auto
      processes: 1
      adalora:
        modules: all
        initial_rank: 24
        target_rank: 16
        alpha: 48
        orthogonality: 0.5
        prune_from: 0.05
        prune_until: 0.5
      epochs: 2
      patience: 1
      batch_size: 32
      batch_unit: texts
      pass_tokens: 2048
      learning_rate: 0.0005
      head_learning_rate: 0.0002
      warmup: 0.03
      weight_decay: 0.01
      folds: 1
      languages: all
      transfer: true
    smollm:
      model: HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
      max_tokens: 128
      precision: auto
      four_bit: false
      activation_checkpointing: false
      processes: 1
      adalora:
        modules: all
        initial_rank: 12
        target_rank: 8
        alpha: 64
        orthogonality: 0.5
        prune_from: 0.1
        prune_until: 0.5
      epochs: 4
      patience: 2
      batch_size: 24
      batch_unit: texts
      pass_tokens: 2048
      learning_rate: 0.003
      head_learning_rate: 0.002
      warmup: 0.06
      weight_decay: 0.01
      folds: 1
      languages: all
      transfer: true
  prompted:
    gpt_6_luna:
      api:
        address: https://api.openai.com/v1
        model: gpt-6-luna
        key_variable: OPENAI_API_KEY
        temperature: 0
        reply_tokens: 200
        reply_tokens_field: max_completion_tokens
        response_format: json_object
        extra_body: '{"reasoning_effort": "none"}'  # or it would refuse a temperature
        attempts: 5
      seeds: api.yaml
      search:
        rounds: 10
        prune_below: 0.5
        keep: 5
        min_gain: 0.002
        population: 8
        validation_rows: 560
        max_examples: 4
      example_rows: 48
      shots: [2, 3]
      graded: true
      max_characters: 2000
      max_missing: 0.05
      folds: 5
      languages: all
      transfer: false
      long_texts: start
    deepseek_flash:
      api:
        address: https://api.deepseek.com
        model: deepseek-flash
        key_variable: DEEPSEEK_API_KEY
        temperature: 0
        reply_tokens: 200
        reply_tokens_field: max_tokens
        response_format: json_object
        extra_body: '{"thinking": {"type": "disabled"}}'
        attempts: 5
      seeds: api.yaml
      search:
        rounds: 10
        prune_below: 0.5
        keep: 5
        min_gain: 0.002
        population: 8
        validation_rows: 560
        max_examples: 4
      example_rows: 48
      shots: [2, 3]
      graded: true
      max_characters: 2000
      max_missing: 0.05
      folds: 5
      languages: all
      transfer: false
      long_texts: start
    # PAI's own two, which their providers have retired. Replies that are cached still serve them.
    gpt_4o:
      api:
        address: https://api.openai.com/v1
        model: gpt-4o-2024-11-20
        key_variable: OPENAI_API_KEY
        temperature: 0
        reply_tokens: 200
        reply_tokens_field: max_completion_tokens
        response_format: json_object
        extra_body: '{}'
        attempts: 5
      seeds: api.yaml
      search:
        rounds: 10
        prune_below: 0.5
        keep: 5
        min_gain: 0.002
        population: 8
        validation_rows: 560
        max_examples: 4
      example_rows: 48
      shots: [2, 3]
      graded: true
      max_characters: 2000
      max_missing: 0.05
      folds: 5
      languages: all
      transfer: false
      long_texts: start
    deepseek_v3:
      api:
        address: https://api.deepseek.com
        model: deepseek-chat
        key_variable: DEEPSEEK_API_KEY
        temperature: 0
        reply_tokens: 200
        reply_tokens_field: max_tokens
        response_format: json_object
        extra_body: '{"thinking": {"type": "disabled"}}'
        attempts: 5
      seeds: api.yaml
      search:
        rounds: 10
        prune_below: 0.5
        keep: 5
        min_gain: 0.002
        population: 8
        validation_rows: 560
        max_examples: 4
      example_rows: 48
      shots: [2, 3]
      graded: true
      max_characters: 2000
      max_missing: 0.05
      folds: 5
      languages: all
      transfer: false
      long_texts: start
    own_server:
      api:
        address: http://127.0.0.1:8000/v1
        model: Qwen/Qwen2.5-7B-Instruct
        key_variable: none
        temperature: 0
        reply_tokens: 200
        reply_tokens_field: max_tokens
        response_format: json_schema
        extra_body: '{}'
        attempts: 5
      seeds: api.yaml
      search:
        rounds: 4
        prune_below: 0.5
        keep: 3
        min_gain: 0.002
        population: 4
        validation_rows: 200
        max_examples: 4
      example_rows: 48
      shots: [2, 3]
      graded: true
      max_characters: 2000
      max_missing: 0.05
      folds: 1
      languages: all
      transfer: true
    flan_t5:
      local:
        model: google/flan-t5-base@7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
        precision: auto
      seeds: local.yaml
      search:
        rounds: 3
        prune_below: 0.5
        keep: 3
        min_gain: 0.002
        population: 3
        validation_rows: 208
        max_examples: 2
      example_rows: 48
      shots: [0, 0]  # random examples lowered its validation score
      graded: false
      max_characters: 600
      folds: 1
      languages: [eng]
      transfer: true

# The catalogue of students. To make model-small/: dvc exp run -S 'run.students=[small]'
students:
  small:
    teachers: auto
    vocabulary: 200000
    width: 256
    layers: 2
    copies: 7
    swapped_share: 0.3
    most_tokens: 8000000
    epochs: 8
    batch_tokens: 3000
    learning_rate: 0.004
    state_weight: 1

# No member depends on the next two sections, so editing them asks no model again.
# US dollars for a million tokens. Providers change them: check before a large run.
prices:
  - {model: gpt-6-luna, input: 0.1, output: 0.5}
  - {model: deepseek-flash, input: 0.3, output: 1.2}
  - {model: gpt-4o-2024-11-20, input: 2.5, output: 10}
  - {model: deepseek-chat, input: 0.56, output: 1.68}

# For each API member. The cap is in US dollars.
limits:
  gpt_6_luna: {spending_cap: 20, concurrency: 16}
  deepseek_flash: {spending_cap: 20, concurrency: 16}
  gpt_4o: {spending_cap: 20, concurrency: 16}
  deepseek_v3: {spending_cap: 20, concurrency: 16}
  own_server: {spending_cap: 20, concurrency: 16}

# Recipes for PAI's first round.
stackers:
  default:
    shared:
      folds: 5
      pool_languages: true
    network:
      width: 16
      epochs: 8
      batch_size: 512
      learning_rate: 0.02
      weight_decay: 0.01
      anneal: true
    xgboost:
      rounds: 60
      max_depth: 3
      learning_rate: 0.1
      min_child_weight: 0.1
      monotone: true
    lightgbm:
      rounds: 60
      max_depth: 3
      num_leaves: 8
      learning_rate: 0.1
      min_data_in_leaf: 3
      monotone: true
    polynomial:
      alpha: 1
  paper:
    shared:
      folds: 5
      pool_languages: true
    network:
      width: 16
      epochs: 15
      batch_size: 32
      learning_rate: 0.03
      weight_decay: 0.001
      anneal: false
    xgboost:
      rounds: 100
      max_depth: 6
      learning_rate: 0.1
      min_child_weight: 1
      monotone: false
    lightgbm:
      rounds: 100
      max_depth: 8
      num_leaves: 31
      learning_rate: 0.3
      min_data_in_leaf: 20
      monotone: false
    polynomial:
      alpha: 0

# Recipes for PAI's second round.
votes:
  default:
    ballots: log_odds
    margin: 0.2
    weights: [blend]
    threshold: tuned
    intensity_cuts: tuned
    smoothing: 0.2
    train_rows: 2000
    needs_words: true
  paper:
    ballots: labels
    margin: 0.2
    weights: [accuracy, similarity, balance]
    threshold: 0.5  # of the weight, which is the paper's signed sum of at least 0
    intensity_cuts: batch
    smoothing: 0.2
    train_rows: 2000
    needs_words: false
  bert:
    ballots: scores
    margin: 0.2
    weights: []
    threshold: 0.4
    intensity_cuts: shares
    smoothing: 0.2
    train_rows: 2000
    needs_words: false
  student:  # between a student's network and the n-grams
    ballots: scores
    margin: 0.2
    weights: [regression]
    threshold: tuned
    intensity_cuts: tuned
    smoothing: 0.2
    train_rows: 2000
    needs_words: true

# The model in model/. For your own data, say who labelled it and on what terms: it goes in the card.
export:
  bundle_base_models: false
  credit: ''
  terms: ''
