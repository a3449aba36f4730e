import pytest

from debias_jax import evaluate


def test_the_documented_accuracy_on_the_dev_split_of_ncbi_disease(data):
    if not (medic := data / "extra" / "medic.csv.gz").exists():
        pytest.skip("the folder of corpora has no extra/medic.csv.gz")
    dev, train = (data / "ncbi-disease-pubtator" / f"{name}.txt.gz" for name in ("dev", "train"))
    report = evaluate(
        predictions=dev, test=dev, train=train, dictionary=medic, link=True, resamples=0
    )
    assert report["linking"]["accuracy"] == pytest.approx(0.896, abs=0.002)
