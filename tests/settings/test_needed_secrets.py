import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.settings.secret_sources import NEEDED_SECRETS, read_secrets


def test_a_worker_must_have_each_secret_that_was_kept_out_of_the_config(tmp_path):
    (file := tmp_path / "secrets.yaml").write_text("http.proxy.pass: x")
    conf = {"frontierbolt.secrets.file": str(file)}
    assert read_secrets(conf | {NEEDED_SECRETS: ["http.proxy.pass"]}) == {"http.proxy.pass": "x"}
    with pytest.raises(SettingsError, match=r"secrets.yaml lacks my.token"):
        read_secrets(conf | {NEEDED_SECRETS: ["http.proxy.pass", "my.token"]})
