import dataclasses

from debias_jax.config.model import ModelOptions
from debias_jax.config.personal import PersonalOptions
from debias_jax.config.settings import setting
from debias_jax.workflows.predict import _fingerprint

# What release 8249ba9 wrote into its journal for these options.
RELEASED = "a8f8acca4e680893513c858df5eddb12aceff774786fb8a0238770352c306b6c"
OPTIONS = {"model": "some/model", "decoding": "viterbi"}


def fingerprint(kind=ModelOptions, **more):
    return _fingerprint(kind(**OPTIONS, **more), PersonalOptions())


def test_a_job_stopped_under_the_release_resumes_whatever_settings_are_added():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Later(ModelOptions):
        novelty: int = setting(3, "")

    assert fingerprint() == RELEASED
    assert fingerprint(Later) == RELEASED
    assert fingerprint(Later, novelty=4) != RELEASED


def test_a_job_resumes_under_another_min_score():
    assert fingerprint(min_score=0.5) == RELEASED


def test_the_fingerprint_follows_a_dictionary_s_content(tmp_path):
    file, found = tmp_path / "names.csv", []
    for name in ("gout", "acne", "gout"):
        file.write_text(f"name,type\n{name},Disease\n")
        found.append(fingerprint(dictionary=file))
    assert found[0] == found[2] != found[1]


def test_taking_the_dictionary_away_changes_the_fingerprint():
    assert fingerprint(dictionary="none") != RELEASED
