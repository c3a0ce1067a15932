"""Hosts paced confluent-kafka or kafka-python consumers, a thread each.

It reads and prints the lines that tools/kafka/Workloads.java describes.
"""

import os
import random
import sys
import threading
import time
import traceback
from collections.abc import Callable

import confluent_kafka
import kafka  # type: ignore[import-untyped]

NAP = 0.1
printing = threading.Lock()


def say(lines: str) -> None:
    with printing:
        print(lines, end="", flush=True)


class Member(threading.Thread):
    def __init__(self, name: str, consume: Callable[["Member"], None]) -> None:
        super().__init__(name=name)
        self.consume = consume
        self.options: dict[str, str] = {}
        self.unreported: dict[int, int] = {}
        self.random = random.Random()
        self.due = self.redraw_at = 0.0
        self.speed = 1.0

    def told(self, option: str) -> bool:
        return self.options.get(option) == "true"

    def run(self) -> None:
        failure = ""
        try:
            self.random.seed(self.options["seed"])
            self.consume(self)
        except Exception as error:
            traceback.print_exc()
            failure = repr(error).replace("\n", " ")
        say(f"{self.name} ended {failure}\n")

    def handle(self, partition: int, offset: int) -> None:
        """Takes 1/capacity seconds by the clock, and makes up for as much as a second without CPU."""
        while self.told("hung") and not self.told("stop"):
            time.sleep(NAP)
        now = time.monotonic()
        if now >= self.redraw_at:
            self.speed = max(0.5, self.random.gauss(1, float(self.options["jitter"])))
            self.redraw_at = now + 1
        self.due = max(self.due or now, now - 1) + 1 / (float(self.options["capacity"]) * self.speed)
        if self.due - now > NAP and not self.told("stop"):
            time.sleep(self.due - now)
        self.unreported[partition] = offset + 1

    def settings(self) -> dict[str, str]:
        return {key: value for key, value in self.options.copy().items() if "." in key}


def with_confluent_kafka(member: Member) -> None:
    consumer = confluent_kafka.Consumer(member.settings())
    consumer.subscribe([member.options["topic"]])
    while not member.told("stop"):
        if (message := consumer.poll(1.0)) is None:
            continue
        partition, offset = message.partition(), message.offset()
        if message.error() or partition is None or offset is None:
            raise confluent_kafka.KafkaException(message.error())
        member.handle(partition, offset)
    consumer.close()


def with_kafka_python(member: Member) -> None:
    settings = {key.replace(".", "_"): value for key, value in member.settings().items()}
    # The timeout only ends the iteration, so that an idle member can be stopped.
    consumer = kafka.KafkaConsumer(member.options["topic"], consumer_timeout_ms=1000, **settings)
    while not member.told("stop"):
        if (record := next(consumer, None)) is not None:
            member.handle(record.partition, record.offset)
    consumer.close()


def report(members: dict[str, Member]) -> None:
    while True:
        time.sleep(0.1)
        now = round(time.time() * 1000)
        say("".join(
            f"{member.name} at {now} {partition} {member.unreported.pop(partition)}\n"
            for member in list(members.values())
            for partition in list(member.unreported)
        ))


def main() -> None:
    consume = {"confluent-kafka": with_confluent_kafka, "kafka-python": with_kafka_python}[sys.argv[1]]
    members: dict[str, Member] = {}
    say("ready\n")
    threading.Thread(target=report, args=(members,)).start()
    for line in sys.stdin:
        name, *words = line.split()
        member = members.setdefault(name, Member(name, consume))
        member.options.update(word.partition("=")[::2] for word in words)
        if member.ident is None:
            member.start()
    os._exit(0)


if __name__ == "__main__":
    main()
