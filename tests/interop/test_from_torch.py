"""Modules, and what PyTorch's two exporters make of them, agree with PyTorch."""

import re

import numpy as np
import pytest
from support import source_tree

import nnc

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
nn, F = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


class Custom(nn.Module):
    """Two layers, declared out of order, a third that is never used, and any `forward`."""

    def __init__(self, function):
        super().__init__()
        self.spare, self.out, self.first = nn.Linear(7, 7), nn.Linear(5, 3), nn.Linear(4, 5)
        self.register_buffer("mean", torch.randn(4))
        self.function = function

    def forward(self, x):
        return self.function(self, x)


def around(activation):
    if isinstance(activation, nn.Module):
        return nn.Sequential(nn.Linear(4, 5), activation, nn.Linear(5, 3))
    return Custom(lambda m, x: m.out(activation(m.first(x))))


def normalization(width, kind=nn.BatchNorm1d, **options):
    layer = kind(width, **options)
    for tensor in (*layer.parameters(), layer.running_mean, layer.running_var):
        nn.init.uniform_(tensor, 0.5, 2)
    return layer


def agrees(imported, module, shape=(4,), dtype=torch.float32, tolerance=1e-5):
    X = 3 * torch.randn(20, *shape, dtype=dtype)
    with torch.no_grad():
        expected = module.eval()(X.clone()).reshape(20, -1).numpy()
    found = imported.predict(X.reshape(20, -1).numpy())
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())
    return imported


ACTIVATIONS = [
    ("relu", nn.ReLU(inplace=True)),
    ("relu", lambda z: z.clamp(min=0)),
    ("relu", lambda z: torch.max(z, torch.zeros_like(z))),
    ("relu", lambda z: F.dropout(F.relu(z), training=False)),
    ("relu", lambda z: (z.relu_(), z)[1]),
    ("relu", nn.Threshold(0, 0)),
    ("sigmoid", lambda z: 1 / (1 + torch.exp(-z))),
    ("tanh", torch.tanh),
    ("leaky_relu", nn.LeakyReLU()),
    ("leaky_relu", nn.PReLU(init=0.01)),
    ("leaky_relu", lambda z: torch.where(z > 0, z, 0.01 * z)),
    ("elu", nn.ELU()),
    ("gelu", nn.GELU()),
    ("gelu", lambda z: 0.5 * z * (1 + torch.erf(z / 2**0.5))),
    ("silu", nn.SiLU(inplace=True)),
    ("silu", lambda z: z * z.sigmoid()),
    ("softplus", nn.Softplus(beta=2)),
    ("linear", nn.Identity()),
]


@pytest.mark.parametrize(("name", "activation"), ACTIVATIONS)
def test_activations(name, activation):
    net = agrees(nnc.from_torch(module := around(activation)), module)
    assert (type(net), net.sizes, net.activation) == (nnc.Network, (4, 5, 3), (name,))


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def hooked():
    module = around(nn.Tanh())
    module[0].register_forward_hook(lambda _, inputs, output: output.relu())
    module.register_forward_pre_hook(lambda _, inputs: inputs[0] - 1)
    return module


def pruned():
    from torch.nn.utils import prune

    return prune.l1_unstructured(nn.Linear(4, 3), "weight", 0.5)


class Image(nn.Module):
    """Much of what real modules have, all in one."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.rand(1, 2, 1, 1))
        self.body = nn.Sequential(
            *(nn.Linear(12, 8), normalization(8), nn.GELU(), nn.Dropout(0.3)),
            *(nn.Linear(8, 7, bias=False), nn.SiLU(), normalization(7)),
            *(nn.Linear(7, 6), nn.Softplus(), nn.Linear(6, 6), nn.ELU()),
            *(nn.Linear(6, 5), nn.LeakyReLU(), nn.Linear(5, 3), nn.Softmax(-1)),
        )

    def forward(self, x):
        x = ((x - self.mean) / 0.3).permute(0, 2, 3, 1)
        return self.body(x.reshape(x.size(0), -1))


MODULES = {
    "subclass": lambda: Doubled(4, 3),
    "hooks": hooked,
    "pruned": pruned,
    "weight_norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(4, 3)),
    "spectral_norm": lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(4, 3)),
    "batch norm": lambda: around(
        nn.Sequential(normalization(5, affine=False), nn.ReLU(), nn.Dropout())
    ),
    "shared": lambda: nn.Sequential(layer := nn.Linear(4, 4), nn.Tanh(), layer),
    "by hand": lambda: Custom(lambda m, x: (m.first.weight @ (x - m.mean).T).T.tanh() * 2),
    "einsum": lambda: Custom(lambda m, x: torch.einsum("bi,oi->bo", x, m.first.weight)),
    "three axes": lambda: Custom(lambda m, x: m.first(x.view(-1, 1, 4).float()).squeeze()),
    "one output": lambda: Custom(lambda m, x: m.first(x)[:, 2].sigmoid()),
    "by mode": lambda: Custom(lambda m, x: m.first(x) if m.training else m.first(x).softmax(1)),
}


@pytest.mark.parametrize("name", MODULES)
def test_modules_are_followed_and_left_alone(name):
    module = MODULES[name]()
    state = {key: value.clone() for key, value in module.state_dict().items()}
    hooks, random = [len(part._forward_hooks) for part in module.modules()], torch.get_rng_state()
    imported = nnc.from_torch(module)
    torch.testing.assert_close(dict(module.state_dict()), state, rtol=0, atol=0)
    assert all(part.training for part in module.modules())
    assert hooks == [len(part._forward_hooks) for part in module.modules()]
    assert torch.equal(random, torch.get_rng_state())
    agrees(imported, module)


def test_input_shape():
    with pytest.raises(nnc.MalformedModelError, match="input_shape"):
        nnc.from_torch(module := Image())
    net = agrees(nnc.from_torch(module, input_shape=(2, 3, 2)), module, (2, 3, 2))
    assert net.sizes == (12, 8, 7, 6, 6, 5, 3)
    module = nn.Sequential(nn.Conv2d(2, 5, 3), normalization(5, nn.BatchNorm2d), nn.Flatten())
    agrees(nnc.from_torch(module), module, (2, 3, 3))


def test_types():
    module = around(nn.GELU()).double()
    agrees(nnc.from_torch(module), module, dtype=torch.float64, tolerance=1e-14)
    for narrow in (torch.float16, torch.bfloat16):
        assert agrees(nnc.from_torch(module.to(narrow)), module.float()).dtype == "float32"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", ["script", "trace", "export", "inference_mode"])
def test_compiled_modules(way):
    module, example = MODULES["batch norm"]().eval(), (torch.randn(2, 4),)
    if way == "inference_mode":
        with torch.inference_mode():
            imported = nnc.from_torch(module)
    elif way == "export":
        imported = nnc.from_torch(torch.export.export(module, example).module())
    else:
        # PyTorch 2.16 has made these private, but users of earlier releases have such modules.
        script, trace = torch.jit._script.script, torch.jit._trace.trace
        compiled = script(module) if way == "script" else trace(module, example)
        imported = nnc.from_torch(compiled)
    agrees(imported, module)


def test_a_timestamp_stays_accurate():
    module = Custom(lambda m, x: m.first((x - 1.7e9) / 100))
    X = 1.7e9 + 100 * torch.randn(9, 4, dtype=torch.float64)
    found = nnc.from_torch(module).predict(X.numpy())
    np.testing.assert_allclose(found, module.double()(X).detach(), atol=1e-6)


REFUSALS = [
    (nn.LeakyReLU(0.2), r"LeakyReLU \(module '1'\).*0\.2"),
    (nn.ELU(0.5), "ELU.*0.5"),
    (nn.SELU(), "SELU"),
    (nn.GELU("tanh"), "GELU.*tanh"),
    (nn.ReLU6(), "ReLU6"),
    (nn.PReLU(), "PReLU.*0.25"),
    (nn.Softplus(threshold=2), "Softplus"),
    (nn.Mish(), "Mish"),
    (nn.LayerNorm(5), "LayerNorm"),
    (nn.LogSoftmax(1), "LogSoftmax"),
    (nn.Softmax(0), "Softmax.*batch"),
    (nn.BatchNorm1d(5, track_running_stats=False), "BatchNorm1d"),
    (lambda z: z + z.relu(), "skip connection"),
    (F.dropout, "random"),
    (lambda z: z + torch.randn(5), "random"),
    (lambda z: z if z[:, 0].sum() > 0 else -z, "sum"),
    (lambda z: torch.tensor(z.tolist()), "values"),
    (lambda z: torch.from_numpy(np.sin(z.numpy())), "values"),
    (lambda z: z / len(z), "size of the batch"),
    (lambda z: (z[:, :2].relu_(), z)[1], "in place"),
    (lambda z: z.long().float(), "int64"),
]


@pytest.mark.parametrize(("activation", "message"), REFUSALS)
def test_refusals(activation, message):
    with pytest.raises(nnc.UnsupportedModelError, match=message):
        nnc.from_torch(around(activation))


def test_what_is_no_network():
    with pytest.raises(nnc.UnsupportedModelError, match="2 outputs"):
        nnc.from_torch(Custom(lambda m, x: (m.first(x), x)))
    with pytest.raises(nnc.InputError, match="no weights yet"):
        nnc.from_torch(nn.LazyLinear(3))
    with pytest.raises(nnc.InputTypeError, match="state_dict"):
        nnc.from_torch(nn.Linear(2, 2).state_dict())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("opset", [7, 9, 11, 13, 17, 20])
@pytest.mark.parametrize("dynamic", [False, True])
def test_the_torchscript_exporter(tmp_path, opset, dynamic):
    pytest.importorskip("onnx", reason="onnx is not installed")
    module, path = Image().eval(), tmp_path / "net.onnx"
    options = {"input_names": ["x"], "dynamic_axes": {"x": [0]}, "do_constant_folding": False}
    example = (torch.randn(5, 2, 3, 2),)
    torch.onnx.export(
        module, example, path, dynamo=False, opset_version=opset, **(options if dynamic else {})
    )
    assert agrees(nnc.from_onnx(path), module, (2, 3, 2)).sizes == (12, 8, 7, 6, 6, 5, 3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("opset", "optimize"), [(18, False), (21, True)])
def test_the_dynamo_exporter(tmp_path, opset, optimize):
    pytest.importorskip("onnxscript", reason="onnxscript is not installed")
    module, path = Image().eval(), tmp_path / "net.onnx"
    options = {"opset_version": opset, "optimize": optimize, "dynamic_shapes": [{0: "rows"}]}
    torch.onnx.export(module, (torch.randn(5, 2, 3, 2),), path, dynamo=True, **options)
    assert agrees(nnc.from_onnx(path), module, (2, 3, 2)).sizes == (12, 8, 7, 6, 6, 5, 3)


def test_code_in_the_docs():
    pytest.importorskip("sklearn", reason="scikit-learn is not installed")
    page = (source_tree() / "docs/importing.md").read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.S)
    assert blocks
    exec("\n".join(blocks), {})
