"""Libraries on top of PyTorch: Lightning, torchmetrics, Hugging Face, ONNX Runtime and others."""

from unstall.frameworks.pytorch import MODULE, TENSOR
from unstall.frameworks.schema import Embeds, Framework, Hook, Trait, under

TOKENIZER = "transformers.PreTrainedTokenizerBase"
_LIGHTNING = "lightning.**.LightningModule"
_STEPS = ["training_step", "validation_step", "test_step", "predict_step"]
_BATCH_EVENTS = [
    f"on_{stage}_batch_{edge}"
    for stage in ("train", "validation", "test", "predict")
    for edge in ("start", "end")
]
_EPOCH_EVENTS = ["on_train_epoch_start", "on_train_epoch_end", "on_validation_epoch_end"]
_MODEL_LOADERS = [
    "**.from_pretrained",
    "**.load_from_checkpoint",
    "sentence_transformers.**.SentenceTransformer",
    "sentence_transformers.**.CrossEncoder",
    "ultralytics.**.YOLO",
    "clip.load",
    "whisper.load_model",
]

FACTS = Framework(
    name="PyTorch libraries",
    roots=("accelerate", "lightning", "onnxruntime", "pytorch_lightning", "transformers"),
    aliases={"pytorch_lightning": "lightning", "lightning.pytorch": "lightning"},
    returns={
        MODULE: [
            _LIGHTNING,
            "transformers.**.PreTrainedModel",
            "torchmetrics.**.Metric",
            "torch_geometric.**.MessagePassing",
            "**.load_from_checkpoint",
            *(
                f"transformers.AutoModel{head}.from_pretrained"
                for head in ("", "ForCausalLM", "ForSeq2SeqLM", "ForSequenceClassification")
            ),
        ],
        TOKENIZER: [
            "transformers.AutoTokenizer.from_pretrained",
            *under("transformers.**", "PreTrainedTokenizer PreTrainedTokenizerFast"),
            "transformers.**.PreTrainedTokenizerBase",
        ],
        "onnxruntime.InferenceSession": ["onnxruntime.**.InferenceSession"],
    },
    traits={
        Trait.LOADS_MODEL: [
            *_MODEL_LOADERS,
            "transformers.**.pipeline",
            "onnxruntime.**.InferenceSession",
            "onnx.load",
            "spacy.load",
            "stanza.Pipeline",
            "easyocr.Reader",
            "fasttext.load_model",
            "evaluate.load",
            "open_clip.create_model_and_transforms",
            "lpips.LPIPS",
            *under("dlib", "shape_predictor face_recognition_model_v1 cnn_face_detection_model_v1"),
            *under("cv2.dnn", "readNet readNetFromCaffe readNetFromDarknet readNetFromONNX"),
            *under("cv2", "CascadeClassifier dnn.readNetFromTensorflow"),
            *under("**", "MTCNN FaceAlignment load_word2vec_format"),
            *under("gensim.**", "load"),
            *under("faiss", "read_index"),
            *under("xgboost.**", "load_model"),
        ],
        Trait.HIDES_LOAD: ["bert_score.score"],
        Trait.TRAINS: ["lightning.**.fit", "transformers.Trainer.train"],
        Trait.CHEAP: [
            *under("torch.nn", "Embedding.from_pretrained EmbeddingBag.from_pretrained"),
            *under("transformers", "AutoConfig.from_pretrained GenerationConfig.from_pretrained"),
        ],
        Trait.SAVES: [
            *under("**", "save_pretrained"),
            "lightning.**.save_checkpoint",
            *under("accelerate.Accelerator", "save_state save_model"),
        ],
        Trait.RUNS_MODEL: [
            "onnxruntime.InferenceSession.run",
            *under("**", "generate encode_image encode_text"),
        ],
        Trait.WRAPS: ["accelerate.Accelerator.unwrap_model"],
    },
    hooks=[
        Hook([_LIGHTNING], _STEPS, "step", TENSOR, beside=_STEPS),
        Hook([_LIGHTNING, "lightning.**.Callback"], _BATCH_EVENTS, "step", TENSOR),
        Hook([_LIGHTNING, "lightning.**.Callback"], _EPOCH_EVENTS, "epoch"),
        Hook(["torchmetrics.**.Metric"], ["update"], "metric update", TENSOR),
        Hook(["torchmetrics.**.Metric"], ["compute"], "metric computation"),
        Hook(
            ["transformers.**.Trainer", "transformers.**.Seq2SeqTrainer", "trl.**.SFTTrainer"],
            ["compute_loss", "training_step", "prediction_step"],
        ),
        Hook(["transformers.**.TrainerCallback"], ["on_step_begin", "on_step_end"]),
        Hook(["transformers.**.TrainerCallback"], ["on_epoch_end", "on_evaluate"], "epoch"),
        Hook(["transformers.**.LogitsProcessor"], ["__call__"], "decoding step", TENSOR),
        Hook(["stable_baselines3.**.BaseCallback"], ["_on_step"]),
        Hook(["torch_geometric.**.MessagePassing"], ["message"], "forward pass", TENSOR),
    ],
    callbacks={"data_collator": "batch", "compute_metrics": "epoch"},
    embeds={"**.save_hyperparameters": Embeds(None, (), "the saved hyperparameters")},
)
