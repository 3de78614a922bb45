"""The thread pool as a Python process meets it: its size, forks, workers, callers and signals."""

import signal
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_bits, data, flat, run_python

import nnc

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc, and forks")

PRELUDE = """
import os, signal, threading, numpy as np, nnc
signal.alarm(60)
X = np.random.default_rng(0).random((512, 300), "f4")
def threads():
    return len(os.listdir("/proc/self/task"))
def work():
    net = nnc.Network([300, 400, 300], seed=0)
    net.fit(X, X, epochs=1, batch_size=256, verbose=False)
    return net.predict(X).tobytes()
def in_a_child(check):
    if not (child := os.fork()):
        signal.alarm(20)
        try:
            os._exit(not check())
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
"""


def output_of(code, first="", **variables):
    done = run_python(
        first + PRELUDE + textwrap.dedent(code), OPENBLAS_NUM_THREADS="1", **variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def three_threads():
    before = nnc.info()["threads"]
    nnc.set_num_threads(3)
    yield
    nnc.set_num_threads(before)


def trained(seed):
    net, (X, y) = nnc.Network([300, 400, 30], seed=seed, backend="native"), data(512, 300, 30)
    net.fit(X, y, epochs=1, batch_size=256)
    return np.append(flat(net), net.predict(X))


@only_linux
@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 1),
        ({"OMP_NUM_THREADS": "3,2"}, 3),
        ({"NNC_NUM_THREADS": "2", "OMP_NUM_THREADS": "5"}, 2),
    ],
)
def test_threads_start_when_needed_as_the_affinity_or_a_variable_says(variables, expected):
    pinned = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code = """
        before = threads()
        nnc.Network([2, 3, 1]).predict([1, 2])
        assert threads() == before
        work()
        print(1 + threads() - before, nnc.info()["threads"])
    """
    assert output_of(code, pinned, **variables) == f"{expected} {expected}"


@only_linux
def test_a_child_gets_threads_of_its_own_whatever_its_parent_was_doing():
    code = """
        expected, done = work(), threading.Event()
        def check():
            return work() == expected and threads() == 3
        in_a_child(check)
        def keep_busy():
            while not done.is_set():
                assert work() == expected
        (busy := threading.Thread(target=keep_busy)).start()
        for _ in range(5):
            in_a_child(check)
        done.set(), busy.join()
    """
    output_of(code, NNC_NUM_THREADS="3")


@only_linux
def test_a_child_can_train_a_network_that_a_thread_of_its_parent_was_training():
    code = """
        net, begun, done = nnc.Network([300, 400, 300]), threading.Event(), threading.Event()
        def after_epoch(history):
            begun.set()
            return done.is_set()
        options = dict(epochs=10**9, callback=after_epoch, verbose=False)
        (busy := threading.Thread(target=net.fit, args=(X, X), kwargs=options)).start()
        begun.wait()
        for _ in range(3):
            in_a_child(lambda: net.copy().step(X, X) == net.step(X, X))
        done.set(), busy.join()
    """
    output_of(code, NNC_NUM_THREADS="2")


@only_linux
def test_the_interpreter_exits_while_a_daemon_thread_works():
    code = """
        net, rows = nnc.Network([300, 400, 1]), np.broadcast_to(X[0], (10**8, 300))
        threading.Thread(target=net.predict, args=(rows,), daemon=True).start()
        while threads() < 4:
            pass
    """
    output_of(code, NNC_NUM_THREADS="3")


@only_linux
def test_idle_workers_sleep():
    code = """
        import time
        before = set(os.listdir("/proc/self/task"))
        work()
        workers = set(os.listdir("/proc/self/task")) - before
        def state(task):
            with open(f"/proc/self/task/{task}/stat") as file:
                return file.read().rpartition(")")[2].split()[0]
        while any(state(task) != "S" for task in workers):
            time.sleep(0.01)
        print(len(workers))
    """
    assert output_of(code, NNC_NUM_THREADS="3") == "2"


def test_callers_at_once_get_the_bits_of_one_at_a_time(three_threads):
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(trained, range(8)))
    np.testing.assert_array_equal(together, [*map(trained, range(8))])


@only_linux
def test_a_short_prediction_takes_no_thread_and_a_run_of_them_keeps_its_bits():
    code = """
        net, before = nnc.Network([300, 8], seed=0), threads()
        expected = net.predict(X[:300])
        assert threads() == before
        for _ in range(200):
            assert (net.predict(X[:300]) == expected).all()
    """
    output_of(code, NNC_NUM_THREADS="2", NNC_ISA="portable")


@only_linux
def test_joblibs_workers_keep_to_their_share_of_the_cores():
    pytest.importorskip("joblib")
    code = """
        from joblib import Parallel, cpu_count, delayed
        expected = work(), max(cpu_count() // 2, 1)
        job = delayed(lambda: (work(), nnc.info()["threads"]))
        assert Parallel(2)(job() for _ in range(4)) == [expected] * 4
    """
    output_of(code)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer's signal")
@pytest.mark.parametrize("call", ["step", "apply"])
def test_a_signal_handler_may_predict_but_not_train_within_a_step(call, three_threads):
    net = nnc.Network([8, 512, 512, 1], seed=0, backend="native")
    X, y = (np.broadcast_to(np.float32(1), (10**9, width)) for width in (8, 1))
    few = X[:2000], y[:2000]
    before, expected, gradients = net.copy(), net.predict(few[0]), net.gradients(*few)
    examples, objective = nnc.engine.Examples(X, y), nnc.engine.Objective("squared")

    def handler(number, frame):
        np.testing.assert_array_equal(net.predict(few[0]), expected)
        net.step(*few) if call == "step" else net.apply(gradients, nnc.Adam())

    usual = signal.signal(signal.SIGVTALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(RuntimeError, match="within its own training step"):
            net.learner.step(examples, objective)
    finally:
        signal.signal(signal.SIGVTALRM, usual)
    assert net.step(*few) == before.step(*few)
    assert_same_bits(net, before)


def test_the_float_mode_is_the_callers_after_the_import_and_every_call():
    code = """
import sys, numpy as np, nnc
X, bad = np.ones((600, 300)), np.full((600, 300), np.inf)
net = nnc.Network([300, 300], seed=0)
model = nnc.Model.from_network(net)
def with_bad_rows(call):
    try:
        call(bad)
    except nnc.InputError:
        return
    raise AssertionError
for call in (len, net.predict, net.jacobian, model.predict, lambda X: net.step(X, X)):
    for rows in (X[0], X[:9], X[:20] if call == net.jacobian else X):
        call(rows)
        assert sys.float_info.min / 2 * 2 == sys.float_info.min
    if call is not len:
        with_bad_rows(call)
        assert sys.float_info.min / 2 * 2 == sys.float_info.min
"""
    done = run_python(code, NNC_NUM_THREADS="2")
    assert done.returncode == 0, done.stderr
