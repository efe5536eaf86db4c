"""The peer of the training benchmarks: a multi-label classifier under transformers' `Trainer`."""

import tempfile

import numpy as np
import peft
import transformers

from emovote.core import tables
from emovote.core.devices import pick_device
from emovote.core.hub import load_pretrained, load_tokenizer
from emovote.members.training.adalora import STEPS_BETWEEN_PRUNINGS


def classifier(settings, emotions, **options):
    transformers.set_seed(0)
    model = load_pretrained(
        transformers.AutoModelForSequenceClassification,
        settings.model,
        num_labels=len(emotions),
        problem_type="multi_label_classification",
        **options,
    )
    tokenizer = load_tokenizer(settings.model)
    model.config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def with_adalora(model, adalora, steps):
    config = peft.AdaLoraConfig(
        task_type="SEQ_CLS",
        target_modules=adalora.modules,
        init_r=adalora.initial_rank,
        target_r=adalora.target_rank,
        total_step=steps,
        tinit=int(adalora.prune_from * steps),
        tfinal=steps - int(adalora.prune_until * steps),
        deltaT=STEPS_BETWEEN_PRUNINGS,
    )
    return peft.get_peft_model(model, config)


class Reallocate(transformers.TrainerCallback):
    """`Trainer` would never prune a rank."""

    def on_optimizer_step(self, args, state, control, model, **_):
        model.base_model.update_and_allocate(state.global_step)


def examples(tokenizer, settings, rows, emotions, prompt=""):
    encoded = tokenizer(
        list(prompt + rows["text"]), truncation=True, max_length=settings.max_tokens
    )
    labels = np.nan_to_num(tables.values(rows, "a", emotions)).tolist()
    pairs = zip(encoded["input_ids"], labels, strict=True)
    return [{"input_ids": ids, "labels": own} for ids, own in pairs]


def train(model, tokenizer, dataset, callbacks=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            use_cpu=pick_device().type == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **options,
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=dataset, processing_class=tokenizer, callbacks=callbacks
        )
        trainer.train()
        return trainer
