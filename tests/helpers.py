import csv
import json
import subprocess
import tarfile
import tempfile
from contextlib import chdir, redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML
from sklearn.metrics import roc_auc_score

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "data/sources/sample"
STORED = ROOT / "tests/stored"
FORMAT_1 = STORED / "model-1"  # Track B alone, with a lexical member and all four stackers
FOLD_0 = slice(0, None, 3)  # of conftest's `train`


def run(folder, *command, succeeds=True, env=None):
    """Run a command, and return all that it printed."""
    result = subprocess.run(
        [str(part) for part in command],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=400,
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    assert "Traceback" not in result.stdout, result.stdout
    return result.stdout


def stages(folder, *commands):
    with chdir(folder), redirect_stdout(StringIO()) as printed:
        for stage, *arguments in map(str.split, commands):
            import_module(f"emovote.pipeline.{stage}").main(*arguments)
    return printed.getvalue()


def read_params(folder=ROOT):
    return YAML(typ="safe").load(folder / "params.yaml")


def set_params(folder, changes):
    """Change params.yaml by dotted keys."""
    params = read_params(folder)
    for key, value in changes.items():
        *parents, last = key.split(".")
        section = params
        for parent in parents:
            section = section[parent]
        section[last] = value
    YAML().dump(params, folder / "params.yaml")


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def unpack_every_kind(folder, address=None):
    """The stored model with a member of every kind. Its API member then asks `address`."""
    with tarfile.open(STORED / "model-1-every-kind.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    if address:
        path = folder / "model/members/own_server/member.json"
        content = json.loads(path.read_bytes())
        content["settings"]["api"]["address"] = address
        path.write_text(json.dumps(content))
    return folder / "model"


def make_tiny_model(folder, model_type, scale=0.1, talks=False):
    """A real three-layer architecture with random weights, and the sample's words."""
    import tokenizers
    import torch
    import transformers

    texts = [row[1] for path in sorted(SAMPLE.glob("track_a/train/*")) for row in read_rows(path)]
    words = sorted({word for text in texts for word in text.split()} | {"sun", "rain"})
    if talks:
        answers = ["no", "yes", "low", "moderate", "high"]
        words = sorted({*words, *answers, *map(str.title, answers)})
    vocabulary = {word: i for i, word in enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", *words])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="[PAD]",
        unk_token="[UNK]",
        sep_token="[SEP]",
        chat_template="{% for m in messages %}{{ m.content }} [SEP] {% endfor %}" * talks or None,
    ).save_pretrained(folder)
    decoder = "bert" not in model_type
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(vocabulary),
        hidden_size=64,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=64,
        max_position_embeddings=130,
        pad_token_id=1,
        initializer_range=scale,
        **({"num_key_value_heads": 2, "head_dim": 16} if decoder else {}),
        # Low enough to matter at this size.
        **({"attn_logit_softcapping": 0.05} if model_type == "gemma2" else {}),
    )
    torch.manual_seed(0)
    kind = transformers.AutoModelForCausalLM if talks else transformers.AutoModel
    if model_type == "t5":
        sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(
            vocab_size=len(vocabulary), decoder_start_token_id=1, **sizes
        )
        kind = transformers.AutoModelForSeq2SeqLM
    kind.from_config(config).save_pretrained(folder)
    return folder


def fit(member, train, seed=0):
    with tempfile.TemporaryDirectory() as checkpoints:
        return member.fit(train, seed, Path(checkpoints))


def assert_learnt(train, scores, rows=slice(None)):
    assert roc_auc_score(train["presence_joy"][rows], scores[rows, 1, 0]) > 0.9
    assert roc_auc_score(train["presence_fear"][rows], scores[rows, 0, 0]) > 0.9
