"""Each way of training, with a small change to what it learns and then to a timing. Prints what was seen."""

import functools
import importlib.util
import json
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import lax
from jax.experimental import serialize_executable
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from samebits import _trace
from samebits.tracing import progress

jax.config.update("jax_num_cpu_devices", 2)
mesh = Mesh(np.array(jax.devices("cpu")), ["data"])
X = np.linspace(0, 1, 12, dtype=np.float32).reshape(4, 3)
W = np.float32([0.5, -1, 2])
STEPS = 3
FORMS = {}


def form(function):
    """It is given a factor for each step. Only the last changes, when no later step can show it."""
    FORMS[function.__name__] = function


def loss(w, x):
    return jnp.mean((x @ w) ** 2)


def update(w, x, rate):
    return w - 0.1 * rate * jax.grad(loss)(w, x)


jitted, donating = jax.jit(update), jax.jit(update, donate_argnums=0)
static, gradient_of = jax.jit(update, static_argnums=2), jax.jit(jax.grad(loss))
compiled = jitted.lower(W, X, 1.0).compile()


def repeat(step, rates, w=W, x=X):
    for rate in rates:
        w = step(w, x, rate)
    return w


for name, step in {"jit": jitted, "static": static, "ahead_of_time": compiled, "eager": update}.items():
    FORMS[name] = functools.partial(repeat, step)


@form
def donation(rates):
    first = jnp.array(W)
    repeat(donating, rates, first)
    assert first.is_deleted(), "digests must not keep JAX from reusing a buffer"


@form
def jit_disabled(rates):
    with jax.disable_jit():
        repeat(jitted, rates)


@form
def update_outside_jit(rates):
    repeat(lambda w, x, rate: w - rate * gradient_of(w, x), rates)


@form
def gradient_of_jit(rates, differentiate=jax.grad(jax.jit(loss))):  # noqa: B008
    repeat(lambda w, x, rate: w - rate * differentiate(w, x), rates)


@form
def through_the_host(rates):
    copied = jax.device_put(jax.device_get(repeat(jitted, [1.0] * STEPS)))
    return copied * rates[-1]


@form
def evaluated_after_numpy(rates):
    return jnp.dot(X * rates[-1], 2 * np.asarray(repeat(jitted, [1.0] * STEPS)))


@form
def closed_over(rates):
    w = repeat(jitted, [1.0] * STEPS)
    jax.jit(lambda rate: w * rate)(rates[-1])


@form
def quantised(rates):
    return (10 * repeat(jitted, [1.0] * STEPS)).astype(jnp.int8) * rates[-1]


@form
def pmap(rates, step=jax.pmap(lambda *given: lax.pmean(update(*given), "i"), "i", in_axes=(0, 0, None))):  # noqa: B008
    repeat(step, rates, np.stack([W, W]), X.reshape(2, 2, 3))


mapped = jax.jit(jax.shard_map(update, mesh=mesh, in_specs=(P(), P("data"), P()), out_specs=P()))
FORMS["shard_map"] = functools.partial(repeat, mapped)


@form
def last_shard(rates):
    rows = NamedSharding(mesh, P("data"))
    w = jax.device_put(np.stack([W, W]), rows)
    repeat(ensemble, [np.float32([1, rate]) for rate in rates], w)


ensemble = jax.jit(jax.vmap(update, in_axes=(0, None, 0)))


@jax.jit
def noisy(w, x, key):
    key, drawn = jax.random.split(key)
    return update(w, x, jax.random.uniform(drawn)).astype(jnp.bfloat16), key


@form
def keys(rates):
    repeat(lambda w, x, rate: noisy(w, x, jax.random.key(int(rate * 100)))[0], rates, W.astype(jnp.bfloat16))


@jax.jit
def in_place(w, x, rate):
    w[...] = update(w[...], x, rate)


@form
def references(rates):
    w = jax.new_ref(jnp.array(W))
    for rate in rates:
        in_place(w, X, rate)


@jax.jit
def whole(rates):
    return lax.scan(lambda w, rate: (update(w, X, rate), None), W, rates)[0]


FORMS["one_scan"] = lambda rates: whole(np.float32(rates))


def loop_body(w, rate):
    return update(w, X, rate), None


FORMS["bare_scan"] = lambda rates: lax.scan(loop_body, W, np.float32(rates))

evolve = jax.jit(lambda w, x, rate: w + rate * x[jnp.argmin((x + w).sum(1))])
FORMS["no_gradient"] = functools.partial(repeat, evolve)
FORMS["pmap_with_no_gradient"] = functools.partial(
    repeat,
    jax.pmap(lambda w, x, rate: w + rate * x.sum(0), in_axes=(0, 0, None)),
    w=np.stack([W, W]) + 1,
    x=X.reshape(2, 2, 3),
)
loaded = serialize_executable.deserialize_and_load(
    *serialize_executable.serialize(compiled), execution_devices=jax.devices()[:1]
)
FORMS["loaded"] = functools.partial(repeat, loaded)


@form
def linear_solves(rates):
    jax.scipy.sparse.linalg.cg(lambda w: 2 * w, jnp.linalg.inv(np.eye(3)) @ repeat(jitted, rates))


dense, adam = nn.Dense(2), optax.adam(0.1)


@jax.jit
def linen_step(state, x, rate):
    gradients = jax.grad(lambda weights: rate * dense.apply(weights, x).sum())(state[0])
    updates, moments = adam.update(gradients, state[1])
    return optax.apply_updates(state[0], updates), moments


@form
def linen(rates):
    weights = {"params": {"kernel": X[:3, :2], "bias": W[:2]}}
    repeat(linen_step, rates, (weights, adam.init(weights)))


@nnx.jit
def nnx_step(model, optimizer, rate):
    optimizer.update(model, nnx.grad(lambda model: rate * model(X).sum())(model))


@form
def flax_nnx(rates):
    model = nnx.Linear(3, 2, kernel_init=nnx.initializers.ones, rngs=nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, adam, wrt=nnx.Param)
    for rate in rates:
        nnx_step(model, optimizer, rate)


def keras_set_weights(rates):
    sys.modules["tensorflow"] = None  # Keras would import it, which takes longer than all the rest
    import keras

    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile("sgd", "mse")
    model.fit(X, X[:, 0], epochs=STEPS, shuffle=False, verbose=0)
    model.set_weights([each * rates[-1] for each in model.get_weights()])


if importlib.util.find_spec("keras"):
    form(keras_set_weights)


@jax.jit
def timed_step(w, x, seconds):
    return update(w, x, 1.0), {"loss": loss(w, x), "rate": len(x) / seconds}


@form
def timings(rates):
    w = W
    for seconds in rates:
        w, logs = timed_step(w, X, seconds)
        jnp.stack([logs["loss"] / seconds, logs["rate"]])
    jax.jit(jnp.mean)(jnp.array(rates))
    jnp.convolve(jnp.array(rates), jnp.ones(2))


def observe(train, rates):
    seen, stock, before = [], _trace.snapshot_checkpoint, progress.steps_done()

    def record(role, kind, step, which, place, values):
        if kind != progress.INITIAL_WEIGHTS:
            seen.append((kind, step - before, which, values))
        stock(role, kind, step, which, place, values)

    _trace.snapshot_checkpoint = record
    train(rates)
    _trace.snapshot_checkpoint = stock
    return seen, progress.steps_done() - before


report = {}
for name in sys.argv[1:] or FORMS:
    usual = [1.0] * STEPS
    (first, steps), (again, _), (changed, _) = (
        observe(FORMS[name], rates) for rates in (usual, usual, [*usual[1:], 1.5])
    )
    report[name] = {"steps": steps, "repeats": first == again, "sees_change": first != changed}
print(json.dumps(report))
