import json

import h5py
import numpy as np
import pytest
import torch
from helpers import FEW, evaluate, predict
from scipy.io import savemat

import nonlinlab
from nonlinlab.cli import main
from nonlinlab.data import beamforming, read_vectors
from nonlinlab.data.splits import choose_split

AXES = "data.axes=[users,antennas,samples]"


def channels(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)).view(complex)[..., 0]


def rate(h, w, noise):
    heard = abs(h.conj().mT @ w) ** 2
    own = np.diagonal(heard, axis1=1, axis2=2)
    return np.log2(1 + own / (heard.sum(2) - own + np.reshape(noise, (-1, 1)))).sum(1).mean()


def save_as_version_73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["x"] = np.rec.fromarrays([array.T.real, array.T.imag], names="real,imag")
        file["x"].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("name", ["x.npz", "h.npy", "x.mat", "v73.mat", "folder"])
def test_every_format_gives_the_same_vectors(tmp_path, name):
    x, path = channels(7, 4, 3), tmp_path / name
    savers = {
        "x.npz": lambda: np.savez(path, x=x.T),
        "h.npy": lambda: np.save(path, x.T),
        "x.mat": lambda: savemat(path, {"X": x.T, "y": np.arange(7) % 2, "Snr": np.arange(7.0)}),
        "v73.mat": lambda: save_as_version_73(path, x.T),
        "folder": lambda: (path.mkdir(), np.save(path / "x.npy", x.T)),
    }
    savers[name]()
    data = read_vectors(str(path), axes=["vectors", "components", "samples"], scalars=["snr"] * (name == "x.mat"))
    np.testing.assert_array_equal(data.x, x)
    if name == "x.mat":
        assert data.labels is not None and data.scalars["Snr"].tolist() == list(range(7))


def test_a_packets_subcarriers_stay_in_one_part(tmp_path):
    csi = channels(20, 5, 3, 2)
    np.savez(tmp_path / "h.npz", csi=csi)
    data = beamforming(path=str(tmp_path / "h.npz"), axes=["samples", "samples", "antennas", "users"], snr_db=7)
    np.testing.assert_array_equal(data.x, csi.reshape(100, 3, 2))
    np.testing.assert_allclose((abs(data.x) ** 2).mean((1, 2)) / data.noise, 10**0.7)
    packets = [set(part // 5) for part in choose_split(data)]
    assert sum(map(len, packets)) == 20


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data.users=[8,2]"], "data.users must be a number, or a range"),
        (["data.snr_db=high"], "data.snr_db must be a number"),
        (["data.snr_db=3", "data.noise_power=1"], "data.snr_db has no effect with data.noise_power"),
        ([AXES], "data.axes=['users', 'antennas', 'samples'] has no effect with data.path=null"),
        (["FILE"], "H is [3, 4, 20]. Say what its axes are"),
        (["FILE", AXES, "data.users=3"], "data.users has no effect with data.path"),
        (["FILE", "data.axes=[samples,antennas]"], "H must be [samples, antennas], not [3, 4, 20]"),
        (["FILE", AXES, "data.noise_power=1e-30"], "The SNR must be within"),
    ],
)
def test_wrong_settings_are_explained(tmp_path, refusal, words, message):
    savemat(tmp_path / "h.mat", {"H": channels(3, 4, 20)})
    words = [word.replace("FILE", f"data.path={tmp_path / 'h.mat'}") for word in words]
    assert message in refusal("train", "experiment=beamforming", *words, f"output_dir={tmp_path / 'run'}")


def test_one_precoder_serves_other_users_antennas_noise_and_units(train, tmp_path, refusal):
    folder = train("experiment=beamforming", "data.num_train=1280", "data.num_val=9", "data.num_test=9")
    scores = evaluate(folder, "data.antennas=6", "data.users=5", "data.snr_db=15")
    assert scores["reference/regularised_zero_forcing/sum_rate"] < scores["test/sum_rate"]
    assert scores["test/sum_rate"] > 0.95 * scores["reference/wmmse/sum_rate"]

    h, source = 1e-6 * channels(10, 4, 3), tmp_path / "h.mat"
    savemat(source, {"H": h.T})
    assert "serves a range of SNR" in refusal("predict", f"run={folder.path}", f"input={source}", "output=w.npz", AXES)
    w = predict(folder.path, source, tmp_path / "w.npz", AXES, "data.noise_power=1e-13")["prediction"]
    scores = evaluate(folder, f"data.path={source}", AXES, "data.noise_power=1e-13")
    assert scores["test/sum_rate"] == pytest.approx(rate(h, w, 1e-13), rel=1e-4)
    np.testing.assert_allclose(np.linalg.norm(w, axis=(1, 2)), 1, rtol=1e-5)
    in_other_units = nonlinlab.load(folder.path)(torch.tensor(1e6 * h), noise_power=0.1)
    np.testing.assert_allclose(in_other_units.detach(), w, atol=1e-4)

    curve = json.loads(folder.curve_path.read_text())
    assert len(curve["x"]) == 6 and all(np.diff(curve["y"]["model"]) > 0)
    assert main(["report", str(folder.path), f"output={tmp_path / 'report.html'}"]) == 0
    assert "Rate against SNR" in (tmp_path / "report.html").read_text()


def test_a_users_channels_train_without_labels(train, tmp_path):
    h, snr = channels(30, 4, 3), np.linspace(0, 20, 30)
    h[::2, :, 2] = 0
    np.savez(tmp_path / "h.npz", H=h.T, snr=snr, split=["train"] * 24 + ["val", "test"] * 3)
    folder = train("experiment=beamforming", f"data.path={tmp_path / 'h.npz'}", AXES, "data.snr_db=snr")
    assert folder.summary()["read/features"] == "channels of 2 to 3 users at 4 antennas; SNR 0 to 20 dB"
    w = predict(folder.path, tmp_path / "h.npz", tmp_path / "w.npz")["prediction"]
    noise = (abs(h[25::2]) ** 2).mean((1, 2)) / 10 ** (snr[25::2] / 10)
    assert folder.summary()["test/sum_rate"] == pytest.approx(rate(h[25::2], w[25::2], noise), rel=1e-4)
    assert not w[::2, :, 2].any()


def test_sets_of_any_size_learn_from_their_scalars(train, tmp_path):
    def save(name, count, most):
        rng = np.random.default_rng(count)
        present = np.arange(most) < rng.integers(2, most + 1, (count, 1, 1))
        x, pull = rng.normal(size=(count, 3, most)) * present, rng.uniform(0, 1, count)
        y = (x - pull[:, None, None] * x.sum(2, keepdims=True) / present.sum(2, keepdims=True)) * present
        np.savez(tmp_path / name, x=x, y=y, pull=pull)
        return y, np.broadcast_to(present, y.shape)

    save("train.npz", 400, 5)
    words = ["data=vectors", f"data.path={tmp_path / 'train.npz'}", "data.scalars=[pull]"]
    folder = train("model=equivariant_set", "model.num_layers=1", *words, "trainer.max_epochs=10")
    assert folder.summary()["test/relative_mse"] < 0.5 * folder.summary()["reference/least_squares/relative_mse"]
    y, present = save("more.npz", 20, 7)
    errors = abs(predict(folder.path, tmp_path / "more.npz", tmp_path / "y.npz")["prediction"] - y)
    assert evaluate(folder, f"data.path={tmp_path / 'more.npz'}")["test/mae"] == pytest.approx(errors[present].mean())
    assert "gets none of pull" in train("model=equivariant_mlp", *words).summary()["read/model"]


def test_the_projection_model_keeps_its_error_at_any_scale(train, tmp_path):
    folder = train("model=equivariant_mlp", *FEW)
    for scale in (1e-3, 1e3):
        scores = evaluate(folder, f"data.scale={scale}")
        assert scores["test/relative_mse"] == pytest.approx(folder.summary()["test/relative_mse"], rel=1e-3)
        assert "read/note" not in scores
