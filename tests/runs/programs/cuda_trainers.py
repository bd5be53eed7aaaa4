"""A Hugging Face job and a Lightning job that use a GPU if there is one."""

import sys
import warnings

import torch

warnings.simplefilter("ignore")
torch.set_num_threads(1)
torch.manual_seed(0)
STEPS = int((*sys.argv[2:], 12)[0])


def hugging_face():
    import transformers

    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 32}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=100, **sizes))
    rows = [{"input_ids": it, "labels": it} for it in torch.randint(1, 100, (96, 16)).tolist()]
    arguments = transformers.TrainingArguments(
        "out",
        max_steps=STEPS,
        fp16=torch.cuda.is_available(),
        save_steps=STEPS // 2,
        report_to=[],
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=rows)
    trainer.remove_callback(transformers.PrinterCallback)
    loss = trainer.train().training_loss  # the trainer's steps
    resumed = trainer.train(resume_from_checkpoint=f"out/checkpoint-{STEPS // 2}").training_loss
    prompt = torch.tensor([[1, 2]], device=model.device)
    text = model.eval().generate(prompt, max_new_tokens=4, do_sample=False, pad_token_id=0)
    print(f"{loss:.4f} {resumed:.4f} {trainer.evaluate(rows)['eval_loss']:.4f}", text.tolist())
    return model.device


def lightning():
    import lightning as pl
    import torchmetrics

    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Linear(32, 3))
            self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=3)

        def training_step(self, batch, index):
            loss = torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
            self.log("loss", loss.item())  # the module's read
            self.used = self.device
            return loss

        def validation_step(self, batch, index):
            self.accuracy(self.layers(batch[0]), batch[1])
            self.log("accuracy", self.accuracy)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    rows = torch.utils.data.TensorDataset(torch.rand(4 * STEPS, 8), torch.arange(4 * STEPS) % 3)
    loader = torch.utils.data.DataLoader(rows, 8, pin_memory=True)
    trainer = pl.Trainer(
        max_epochs=2,
        precision="16-mixed" if torch.cuda.is_available() else 32,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    model = Model()
    trainer.fit(model, loader, loader)
    loaded = Model.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    print(
        *(
            f"{it.item():.4f}"
            for it in (*trainer.callback_metrics.values(), loaded.layers[0].weight.sum())
        )
    )
    return model.used


print(globals()[sys.argv[1]]().type, file=sys.stderr)
