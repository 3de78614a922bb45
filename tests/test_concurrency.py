"""Ctrl-C, and several threads on one network."""

import _thread
import gc
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from support import assert_same_bits, data, random_network, whole_state

import nnc
from nnc.engine import Examples, Objective


@contextmanager
def ctrl_c_once(condition):
    """Press Ctrl-C as soon as `condition` holds, and expect the body to be interrupted."""
    finished = threading.Event()

    def press():
        while not finished.wait(0.003):
            if condition():
                _thread.interrupt_main()
                return

    # Python drops an exception that is raised in a collector's callback, and hypothesis leaves one.
    callbacks, gc.callbacks[:] = gc.callbacks[:], []
    presser = threading.Thread(target=press)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        try:
            presser.start()
            yield
        finally:
            finished.set()
            gc.callbacks[:] = callbacks
    presser.join()


def test_ctrl_c_leaves_weights_moments_and_stream_in_step(backend):
    X, y = data(64)
    for _ in range(3):
        net, twin = (random_network(dropout=0.1, backend=backend) for _ in range(2))
        with ctrl_c_once(lambda net=net: net.learner.steps):
            net.fit(X, y, epochs=10**9)
        twin.fit(X, y, epochs=net.learner.steps)
        assert whole_state(net) == whole_state(twin)


def test_training_goes_on_after_ctrl_c_within_an_epoch(backend):
    X, y = (np.broadcast_to(array, (10**7, array.shape[1])) for array in data(1))
    net = random_network(backend=backend)
    with ctrl_c_once(lambda: net.learner.steps):
        net.fit(X, y, batch_size=1)
    twin = net.copy()
    assert net.step(*data()) == twin.step(*data())
    assert net.fit(*data(), epochs=2).loss == twin.fit(*data(), epochs=2).loss


@pytest.mark.parametrize("call", ["predict", "full batch", "lbfgs"])
def test_ctrl_c_stops_one_long_call(call, backend):
    net = nnc.Network([8, 1024, 1024, 1], seed=0, backend=backend)
    X, y = (np.broadcast_to(np.float32(1), (4_000_000, width)) for width in (8, 1))
    before, optimizer = net.copy(), nnc.LBFGS() if call == "lbfgs" else None
    deadline = time.monotonic() + 0.2
    with ctrl_c_once(lambda: time.monotonic() > deadline):
        if call == "predict":
            net.predict(X)
        else:
            net.fit(X, y, batch_size=None, optimizer=optimizer)
    assert_same_bits(net, before)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer's signal")
@pytest.mark.parametrize("rows", [1, 2])
def test_a_signal_is_heard_within_one_rows_jacobian(rows):
    net, heard = nnc.Network([3000, 3000, 3000], activation="tanh", backend="native"), []

    def interrupt_at_the_second(number, frame):  # signals that wait for a call's end come as one
        heard.append(number)
        if len(heard) == 2:
            raise KeyboardInterrupt

    X, usual = np.ones((rows, 3000)), signal.signal(signal.SIGALRM, interrupt_at_the_second)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        with pytest.raises(KeyboardInterrupt):
            net.jacobian(X)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("optimizer", [nnc.Adam(), nnc.LBFGS()])
def test_an_event_cancels_a_fit(optimizer, backend):
    cancel, learner = threading.Event(), random_network(backend=backend).learner
    options = {"optimizer": optimizer, "callback": lambda history: cancel.set(), "cancel": cancel}
    history = learner.fit(Examples(*data()), Objective("squared"), epochs=100, **options)
    assert (history.epochs, history.stopped_by) == (1, "cancel")


def test_predict_sees_only_whole_weights_while_another_thread_trains(backend, monkeypatch):
    monkeypatch.setattr("nnc.training._CHUNK_SECONDS", 0.0)
    (X, y), net = data(), random_network((4, 64, 64, 3), backend=backend)
    published = {net.predict(X).tobytes()}
    reading = threading.Semaphore(0)

    def after_epoch(history):
        published.add(net.predict(X).tobytes())
        while reading.acquire(blocking=False):
            pass
        assert reading.acquire(timeout=60)

    def read(training):
        seen = set()
        while not training.done():
            seen.add(net.predict(X).tobytes())
            reading.release()
        return seen

    with ThreadPoolExecutor(4) as pool:
        training = pool.submit(net.fit, X, y, epochs=30, callback=after_epoch)
        seen = set().union(*pool.map(read, [training] * 3))
    assert training.result().epochs == 30
    assert len(seen) > 5
    assert seen <= published


def test_threads_that_train_one_network_take_turns(backend):
    shared, alone = (random_network(backend=backend) for _ in range(2))
    X, y = data()

    def work(net):
        for _ in range(10):
            net.step(X, y)
            net.fit(X, y, epochs=2, shuffle=False)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [shared] * 3))
    alone.fit(X, y, epochs=90, shuffle=False)
    assert_same_bits(shared, alone)
