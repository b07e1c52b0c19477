"""Jobs that go on beside a test."""

import threading


class Repeating:
    """Runs `self.repeat(job)` in a thread for each job. That must return once `running` is false."""

    def __init__(self, jobs):
        self.jobs = jobs

    def __enter__(self):
        self.running = True
        self.threads = [threading.Thread(target=self.repeat, args=[job]) for job in self.jobs]
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.running = False
        for thread in self.threads:
            thread.join()
