import textwrap

import pytest
from source_testing import Script, on_every_python

WORK = """
import asyncio, multiprocessing, multiprocessing.pool, os, queue, threading, time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, as_completed, wait
def delay(i): return 0.06 * int(os.environ["ORDER"][i])
def work(i):
    time.sleep(delay(i))
    return i
results = []
def append(i): results.append(work(i))
"""
TWO_ORDERS = ({"ORDER": "012"}, {"ORDER": "210"})

FORMS = {
    "as_completed": """
        pool = ThreadPoolExecutor(3)
        for future in as_completed({pool.submit(work, i) for i in range(3)}):  # arrival
            results.append(future.result())
    """,
    "wait": """
        pool = ThreadPoolExecutor(3)
        pending = [pool.submit(work, i) for i in range(3)]
        while pending:
            done, pending = wait(pending, return_when=FIRST_COMPLETED)  # arrival
            results += sorted(future.result() for future in done)
        wait([pool.submit(int)])
    """,
    "imap_unordered": """
        with multiprocessing.pool.ThreadPool(3) as pool:
            results += pool.imap_unordered(work, range(3))  # arrival
            list(pool.imap(int, range(3)))
    """,
    "queue": """
        items, alone = queue.Queue(), queue.Queue()
        for i in range(3):
            threading.Thread(target=lambda i=i: items.put(work(i))).start()
            alone.put(i)
        results += [items.get() for _ in range(3)]  # arrival
        results += [alone.get() for _ in range(3)]
    """,
    "the first item of a queue": """
        items = queue.Queue()
        for i in range(3):
            threading.Thread(target=lambda i=i: items.put(work(i))).start()
        results.append(items.get())  # arrival
    """,
    "threads": """
        threads = [threading.Thread(target=append, args=(i,)) for i in range(3)]
        for thread in threads:
            thread.start()  # finish-order
        for thread in threads:
            thread.join()
    """,
    "executor": """
        with ThreadPoolExecutor(3) as pool:
            pool.map(append, range(3))  # finish-order
    """,
    "pool": """
        with multiprocessing.pool.ThreadPool(3) as pool:
            pool.map(append, range(3))  # finish-order
    """,
}


def script_of(launch, form, **options):
    return Script(launch, WORK + textwrap.dedent(form) + "print(results)", **options)


@pytest.mark.parametrize("form", FORMS)
@on_every_python
def test_the_order_is_noted_and_pinned(launch, python, form):
    script = script_of(launch, FORMS[form], python=python)
    ((kind, _),) = script.marks
    forwards = script.run(**TWO_ORDERS[0]), script.values(kind)
    backwards = script.run(**TWO_ORDERS[1]), script.values(kind)
    script.assert_noted_as_marked()
    assert forwards[0] != backwards[0] and forwards[1] != backwards[1]
    assert script.run(script.marks, **TWO_ORDERS[0]) == script.run(script.marks, **TWO_ORDERS[1])


@on_every_python
def test_asyncio(launch, python):
    form = """
        async def main():
            for result in asyncio.as_completed([asyncio.sleep(delay(i), i) for i in range(3)]):  # arrival
                results.append(await result)
        asyncio.run(main())
    """
    script_of(launch, form, python=python).assert_pins_cure(*TWO_ORDERS)


def test_a_queue_between_processes(launch):
    form = """
        context = multiprocessing.get_context("fork")
        items = context.Queue()
        for i in range(2):
            context.Process(target=lambda: items.put(work(2))).start()
        results += [items.get() for _ in range(2)]  # arrival
    """
    script = script_of(launch, form)
    script.run(**TWO_ORDERS[0])
    script.assert_noted_as_marked()


def test_pinned_threads_that_need_each_other_still_finish(launch):
    form = """
        barrier = threading.Barrier(2)
        with ThreadPoolExecutor(2) as pool:
            results += sorted(pool.map(lambda _: barrier.wait(), range(2)))  # finish-order
    """
    script = script_of(launch, form)
    assert script.run(script.marks) == "[0, 1]\n"
