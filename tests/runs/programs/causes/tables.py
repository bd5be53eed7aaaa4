"""Each job wastes its time on the line that names a cause. One that names none is honest work."""

import sys

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def orders(count, users=1000):
    return pd.DataFrame({"user": rng.integers(0, users, count), "price": rng.random(count)})


def rows_through_apply():
    table = orders(150_000)
    return table.apply(lambda row: row["price"] * row["user"], axis=1)  # per-item-work


def groups_through_apply():
    table = orders(50_000, 10_000)
    return table.groupby("user")["price"].transform(lambda it: it - it.mean())  # per-item-work


def cells_one_by_one():
    table = orders(8000)
    for row in range(len(table)):
        table.loc[row, "price"] = table.loc[row, "price"] * 2  # per-item-work


def filtered_per_key():
    table = orders(300_000, 3500)
    totals = {}
    for user in range(3500):
        own = table[table["user"] == user]  # linear-search
        totals[user] = own["price"].sum()


def grown_row_by_row():
    table = orders(1)
    for user in range(2000):
        table.loc[len(table)] = [user, 1.0]  # quadratic-growth


def file_parsed_again():
    orders(20_000).to_csv("orders.csv")
    for user in range(350):
        table = pd.read_csv("orders.csv")  # repeated-work
        table["price"].iloc[user]


def dates_one_by_one():
    days = pd.date_range("2000-01-01", periods=4000).strftime("%d %B %Y")
    return [pd.to_datetime(day) for day in days]  # per-item-work slow-path


def python_parser():
    with open("orders.txt", "w") as file:
        file.write("1::2.5::3\n" * 400_000)
    return pd.read_csv("orders.txt", sep="::", engine="python")  # slow-path


def statistic_per_column():
    from scipy import stats

    first, second = rng.random((2, 40, 5000))
    for column in range(5000):
        stats.ttest_ind(first[:, column], second[:, column])  # per-item-work


def predicted_row_by_row():
    from sklearn.ensemble import RandomForestRegressor

    rows = rng.random((800, 4))
    forest = RandomForestRegressor(20, max_depth=3).fit(rows, rows[:, 0])
    return [forest.predict(row.reshape(1, -1)) for row in rows]  # per-item-work


def workers_for_small_calls():
    from sklearn.ensemble import RandomForestRegressor

    rows = rng.random((100, 4))
    forest = RandomForestRegressor(8, max_depth=3, n_jobs=2).fit(rows, rows[:, 0])
    for _ in range(80):
        rows[:, 1] = forest.predict(rows)  # contention


def transformed_again_per_candidate():
    from sklearn.decomposition import PCA

    rows = rng.random((8000, 120))
    for penalty in range(1, 13):
        reduced = PCA(20, svd_solver="full").fit_transform(rows)  # repeated-work
        np.linalg.solve(reduced.T @ reduced + penalty * np.eye(20), reduced.T @ rows[:, 0])


def sparse_filled_by_item():
    from scipy import sparse

    matrix = sparse.lil_array((5000, 5000))
    for row, column in rng.integers(0, 5000, (200_000, 2)).tolist():
        matrix[row, column] += 1  # per-item-work


def search_refits_one_transformer():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import GridSearchCV
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    texts = [" ".join(f"w{it}" for it in row) for row in rng.integers(0, 3000, (800, 80))]
    steps = make_pipeline(TfidfVectorizer(), MultinomialNB())
    search = GridSearchCV(steps, {"multinomialnb__alpha": np.linspace(0.1, 1, 8)}, cv=3)
    search.fit(texts, np.arange(800) % 2)  # repeated-work


def fitted_models_all_kept():
    from sklearn.ensemble import ExtraTreesRegressor

    rows, targets = rng.random((2000, 2)), rng.random((2000, 60))
    trials = []
    for seed in range(20):
        forest = ExtraTreesRegressor(10, random_state=seed).fit(rows, targets)
        trials.append((forest.score(rows[:50], targets[:50]), forest))  # memory-growth
    return max(trials, key=lambda it: it[0])


def honest_search_of_the_transformer():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import GridSearchCV
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    texts = [" ".join(f"w{it}" for it in row) for row in rng.integers(0, 3000, (800, 80))]
    steps = make_pipeline(TfidfVectorizer(), MultinomialNB())
    search = GridSearchCV(steps, {"tfidfvectorizer__min_df": range(1, 7)}, cv=3)
    search.fit(np.array(texts, dtype=object), np.arange(800) % 2)


def honest_text_in_an_array():
    from sklearn.feature_extraction.text import CountVectorizer

    words = rng.integers(0, 3000, (12_000, 80)).astype(str)
    texts = np.array([" ".join(row) for row in words.tolist()], dtype=object)
    return CountVectorizer().fit_transform(texts)


def honest_search():
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import cross_val_score

    rows = rng.random((400, 8))
    for depth in (2, 3, 4, 6, 8):
        cross_val_score(RandomForestRegressor(25, max_depth=depth), rows, rows[:, 0], cv=3)


def honest_aggregation():
    for _ in range(12):
        table = orders(500_000, 50_000)
        means = table.groupby("user")["price"].agg(["mean", "std"])
        table.merge(means, on="user").sort_values("price")


def honest_partial_fits():
    from sklearn.linear_model import SGDRegressor

    model = SGDRegressor()
    for _ in range(2500):
        rows = rng.random((256, 20))
        model.partial_fit(rows, rows[:, 0])


globals()[sys.argv[1]]()
