"""RecBole, through its own trainer and loaders."""

import logging
import subprocess
import sys
from itertools import islice

import common
import numpy as np
from common import attempt, timed

GRAPH_STEPS = 30


def configure(model, dataset, **settings):
    from recbole.config import Config

    defaults = {
        "data_path": str(common.folder()),
        "checkpoint_dir": str(common.folder() / "saved"),
        "load_col": {"inter": ["user_id", "item_id", "rating", "timestamp"]},
        "use_gpu": False,
        "show_progress": False,
        "reproducibility": False,
        "train_batch_size": common.BATCH,
        "eval_batch_size": 1 << 22,
        "embedding_size": common.DIM,
    }
    arguments, sys.argv = sys.argv, sys.argv[:1]
    config = Config(model=model, dataset=dataset, config_dict=defaults | settings)
    sys.argv = arguments
    logging.disable(logging.WARNING)
    return config


def prepare(model, dataset, **settings):
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_model, get_trainer

    config = configure(model, dataset, **settings)
    loaders = data_preparation(config, create_dataset(config))
    network = get_model(model)(config, loaders[0].dataset)
    return get_trainer(config["MODEL_TYPE"], model)(config, network), loaders


def scores_of(trainer, dataset):
    """Every pair's score, in the driver's numbering."""
    import torch
    from recbole.data.interaction import Interaction

    shape = common.matrix("train").shape
    users, items = (
        torch.tensor([dataset.field2token_id[field].get(str(n), 0) for n in range(size)])
        for field, size in zip(("user_id", "item_id"), shape, strict=True)
    )
    trainer.model.eval()
    with torch.no_grad():
        pairs = (
            Interaction({"user_id": user.expand(len(items)), "item_id": items}) for user in users
        )
        return np.stack([trainer.model.predict(pair).numpy() for pair in pairs])


def epoch(model, steps=None, **settings):
    def attempts():
        parts = ["train", "valid", "test"]
        trainer, (loader, _, _) = prepare(model, "split", benchmark_filename=parts, **settings)
        if steps is None:
            seconds, _ = timed(lambda: trainer._train_epoch(loader, 0))
            yield attempt(seconds, scores_of(trainer, loader.dataset))
            return
        # A graph model's epoch takes minutes, so some steps are timed and scaled.
        batches = iter(loader)
        trainer._train_epoch(islice(batches, 2), 0)
        seconds, _ = timed(lambda: trainer._train_epoch(islice(batches, steps), 0))
        yield attempt(seconds * len(loader) / steps)

    return attempts


def rank_sampled():
    split = {"split": {"LS": "valid_and_test"}, "order": "TO", "mode": "uni99"}
    trainer, loaders = prepare(
        "BPR", "whole", eval_args=split, metrics=["Hit", "NDCG", "MRR"], eval_batch_size=1 << 16
    )
    trainer.eval_collector.data_collect(loaders[0])
    yield attempt(timed(lambda: trainer.evaluate(loaders[2], load_best_model=False))[0])


def read():
    from recbole.data import create_dataset

    config = configure("BPR", "whole")
    yield attempt(timed(lambda: create_dataset(config))[0])


def ease_run():
    split = {"split": {"RS": [0.72, 0.08, 0.2]}, "order": "RO", "mode": "full"}
    trainer, loaders = prepare(
        "EASE",
        "whole",
        eval_args=split,
        reg_weight=float(common.EASE_L2),
        topk=[10, 20, 50],
        valid_metric="NDCG@20",
    )
    trainer.eval_collector.data_collect(loaders[0])
    trainer.evaluate(loaders[1], load_best_model=False)
    seconds, metrics = timed(lambda: trainer.evaluate(loaders[2], load_best_model=False))
    yield attempt(seconds, quality=dict(metrics))


def ease_command():
    import json

    seconds, _ = timed(
        lambda: subprocess.check_call([sys.executable, __file__, "ease-run", *sys.argv[2:]])
    )
    yield json.loads((common.folder() / "attempts.json").read_text())[0] | {"seconds": seconds}


common.serve(
    {
        "nacf-epoch": epoch("LightGCN", GRAPH_STEPS, n_layers=common.LAYERS, reg_weight=1e-4),
        "ngcf-epoch": epoch(
            "NGCF", GRAPH_STEPS, hidden_size_list=[common.DIM] * common.LAYERS, learning_rate=5e-4
        ),
        "bprmf-epoch": epoch("BPR"),
        "neumf-epoch": epoch(
            "NeuMF",
            mf_embedding_size=8,
            mlp_embedding_size=32,
            mlp_hidden_size=[32, 16, 8],
            dropout_prob=0.0,
            train_neg_sample_args={"distribution": "uniform", "sample_num": 4},
        ),
        "rank-sampled": rank_sampled,
        "read": read,
        "ease-run": ease_run,
        "ease-command": ease_command,
    }
)
