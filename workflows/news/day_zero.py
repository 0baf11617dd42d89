"""Makes a recommender from articles alone. It ranks by similarity, freshness and live clicks."""

from pathlib import Path

import torch
from safetensors.torch import save_file

from modeling import bundle as files
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.feed.events import Events
from modeling.nrms.feed.model import FeedModel
from modeling.nrms.stored import new_model, save_feed
from workflows.errors import InputError
from workflows.news.config import NrmsRun
from workflows.news.language import encoder_choice, encoder_for
from workflows.news.readers.articles import Articles
from workflows.news.text_files import write_text_files
from workflows.stages.config import with_settings
from workflows.stages.inputs import Resources
from workflows.terminal import note


def write_untrained(folder: Path, draft: NrmsRun, articles: Articles, resources: Resources) -> NrmsRun:
    """Writes all of a bundle's files but its config, which it returns."""
    if draft.data.word_vectors:
        raise InputError("data.word_vectors needs clicks to train on. Leave it out, or give --data.")
    config = with_settings(draft, {"model.tune_encoder": False})
    if config.model.encoder == "auto":
        config = with_settings(config, {"model.encoder": encoder_for(articles.table["title"].to_list())})
        note(encoder_choice(str(config.model.encoder)))

    catalogue = Catalogue.of(articles.records)
    catalogue.save(folder / files.CATALOGUE)
    write_text_files(folder, folder, catalogue, catalogue, config, None, resources)

    torch.manual_seed(config.train.seed)
    model, _ = new_model(config.model, folder, torch.device("cpu"))
    save_file(model.state_dict(), folder / files.WEIGHTS)
    if config.feed.enabled:
        save_feed(folder, FeedModel.untrained(), Events())
    return config
