# Every parameter is described in docs/parameters.md of the emovote repository.
# Keep YAML anchors out of this file: `dvc exp run -S` corrupts them.

seed: 0

# What data. The source is a folder under data/sources/.
data:
  source: semeval
  languages: all
  tracks: [a, b]

split:
  folds: 5

# What runs. To try a profile: dvc exp run -S 'run=${profiles.lexical}'
run:
  members:
    lexical: [ngrams]
    embedding: [labse_frozen]
    encoder: [labse_tuned]
  stackers: [network, xgboost, lightgbm, polynomial]
  stacker_recipe: default
  vote_recipe: default

profiles:
  demo:
    members:
      lexical: [ngrams]
      embedding: [minilm_frozen]
      encoder: [minilm_tuned]
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: default
    vote_recipe: default
  lexical:
    members:
      lexical: [ngrams]
      embedding: []
      encoder: []
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: default
    vote_recipe: default
  cpu:
    members:
      lexical: [ngrams]
      embedding: [labse_frozen]
      encoder: [labse_tuned]
    stackers: [network, xgboost, lightgbm, polynomial]
    stacker_recipe: default
    vote_recipe: default

# The catalogue of members, by kind.
models:
  lexical:
    ngrams:
      longest_characters: 5
      longest_words: 2
      word_share: 0.25
      min_texts: 2
      alpha: 1.2
      folds: 5
      languages: all
      transfer: true
  embedding:
    labse_frozen:
      model: sentence-transformers/LaBSE@836121a0533e5664b21c7aacc5d22951f2b8b25b
      max_tokens: 128
      precision: auto
      layer: 8
      gamma: 0.5
      landmarks: 4096
      alpha: 0.6
      folds: 5
      languages: all
      transfer: true
    minilm_frozen:
      model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42
      max_tokens: 128
      precision: auto
      layer: 12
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
      frozen_layers: 8
      cache_gb: 4
      epochs: 3
      patience: 1
      batch_tokens: 2048
      learning_rate: 0.00015
      head_learning_rate: 0.0015
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0.1
      folds: 1
      languages: all
      transfer: true
    minilm_tuned:
      model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42
      max_tokens: 128
      precision: auto
      frozen_layers: 10
      cache_gb: 4
      epochs: 5
      patience: 2
      batch_tokens: 384
      learning_rate: 0.0002
      head_learning_rate: 0.005
      warmup: 0.06
      weight_decay: 0.01
      dropout: 0.1
      folds: 5
      languages: all
      transfer: true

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
    ballots: scores
    margin: 0.2
    weights: [accuracy, similarity]
    threshold: tuned
    intensity_cuts: stored
    smoothing: 0.2
    train_rows: 2000
  paper:
    ballots: labels
    margin: 0.2
    weights: [accuracy, similarity, balance]
    threshold: 0.5  # of the weight, which is the paper's signed sum of at least 0
    intensity_cuts: batch
    smoothing: 0.2
    train_rows: 2000
