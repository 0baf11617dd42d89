"""What each metric and each baseline of a report means."""

_UP, _DOWN = "Higher is better.", "Lower is better."

METRICS = {
    "hit_at_10": f"The share of feeds of ten that held what the reader then clicked. {_UP}",
    "median_age_hours": "How old the articles were when they were shown. For news, lower is better.",
    "auc": f"How often a clicked article is put above an unclicked one. Chance gives 0.5. {_UP}",
    "mrr": f"The mean of 1 ÷ a clicked article's place. {_UP}",
    "ndcg_at_5": f"How near the top of the first five the clicks are, from 0 to 1. {_UP}",
    "ndcg_at_10": f"How near the top of the first ten the clicks are, from 0 to 1. {_UP}",
    "diversity": "How unlike each other the top articles are. Higher is more varied.",
    "novelty": "How seldom the top articles were clicked in training. Higher is less obvious.",
    "coverage": "The share of the articles that some reader got near the top. Higher gives more of them a chance.",
    "ok_rate": f"The share of texts in which every claim has a source, and nothing else is wrong. {_UP}",
    "fact_coverage": f"The share of titles and attributes that their text says something of. {_UP}",
    "attribute_coverage": f"The share of attributes' values that their text has word for word. {_UP}",
    "unsupported_claim_rate": f"The share of texts with a claim that has no source. {_DOWN}",
    "unsupported_material_rate": f"The share of texts that name a material without a source. {_DOWN}",
    "repetition_rate": f"The share of texts that repeat themselves. {_DOWN}",
    "fallback_rate": f"The share of products for which no draft passed, so the text only lists facts. {_DOWN}",
    "judge_unentailed_rate": f"The share of clauses that a second model finds not to follow from the row. {_DOWN}",
    "judge_contradiction_rate": f"The share of texts that a second model finds to contradict the row. {_DOWN}",
    "aspect_capturing": f"How often a classifier finds the wanted aspect in the text. {_UP}",
    "user_category_capturing": f"How often a classifier finds the wanted audience in the text. {_UP}",
    "bleu": f"How many runs of words the texts share with the shop's own, from 0 to 100. It ignores truth. {_UP}",
    "chrf": f"How many runs of characters the texts share with the shop's own, from 0 to 100. {_UP}",
    "bertscore": f"How close the texts are in meaning to the shop's own. {_UP}",
    **{
        f"distinct_{size}": f"The share of runs of {size} tokens that differ, over all texts. Higher is more varied."
        for size in (3, 4, 5)
    },
}

BASELINES = {
    "most_read": "What was clicked most of late.",
    "popularity": "What was clicked most in the training data.",
    "newest": "The newest first.",
    "similarity": "The articles whose vectors are nearest to the history.",
    "text_similarity": "The headlines that share the most rare words with the history.",
    "encoder_similarity": "The headlines that the untrained encoder finds most like the history.",
    "random": "A random order.",
    "without_history": "The model's feed for a reader of whom nothing is known.",
    "nearest_title": "The shop's description of the most similar title.",
    "shuffled_outputs": "The model's own text for another product.",
    "title": "The title and attributes as they are.",
    "plain_facts": "The facts, listed by a template.",
}
