"""An ordinary Trainer script. It teaches a language model the text of Python's own help."""

import argparse
from pathlib import Path
from pydoc_data.topics import topics

import transformers

LENGTH = 32


class MarkComplete(transformers.TrainerCallback):
    """A rank can die during a save, and Trainer would try to resume from the part that it left."""

    def on_save(self, args, state, control, **_):
        args.distributed_state.wait_for_everyone()
        Path(args.output_dir, f"checkpoint-{state.global_step}", "complete").touch()


parser = argparse.ArgumentParser()
parser.add_argument("output")
parser.add_argument("--model", help="such as distilbert/distilgpt2; default: a tiny new GPT-2")
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--save-steps", type=int, default=200)
args = parser.parse_args()

transformers.set_seed(0)
text = "\n".join(topics.values())
if args.model:
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model)
    tokens = transformers.AutoTokenizer.from_pretrained(args.model)(text).input_ids
else:
    sizes = {"n_positions": LENGTH, "n_embd": 32, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(vocab_size=256, bos_token_id=0, eos_token_id=0, **sizes)
    model, tokens = transformers.GPT2LMHeadModel(config), list(text.encode())
pieces = (tokens[start : start + LENGTH] for start in range(0, len(tokens) - LENGTH, LENGTH))

settings = transformers.TrainingArguments(
    args.output,
    max_steps=args.steps,
    learning_rate=5e-5 if args.model else 3e-3,
    logging_steps=max(args.save_steps // 4, 1),
    logging_nan_inf_filter=False,  # Otherwise a NaN loss is logged as an average of earlier ones.
    save_steps=args.save_steps,
    save_total_limit=2,
    use_cpu=True,
    ddp_find_unused_parameters=False,
)
examples = [{"input_ids": piece, "labels": piece} for piece in pieces]
trainer = transformers.Trainer(model, settings, train_dataset=examples, callbacks=[MarkComplete()])
complete = [str(mark.parent) for mark in Path(args.output).glob("checkpoint-*/complete")]
checkpoint = max(complete, key=lambda path: int(path.rpartition("-")[2]), default=None)
print(f"rank {settings.process_index} starts from {checkpoint or 'the beginning'}")
trainer.train(resume_from_checkpoint=checkpoint)
