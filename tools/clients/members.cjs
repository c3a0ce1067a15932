// Hosts paced kafkajs consumers. It reads and prints the lines that tools/kafka/Workloads.java describes.
// It is CommonJS because only require() looks in NODE_PATH, where tools/clients/run puts kafkajs.
const { createHash } = require("node:crypto");
const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { Kafka, logLevel } = require("kafkajs");

const napMillis = 100;

class Member {
  /** @type {Map<string, string>} */
  options = new Map();
  /** @type {Map<number, number>} */
  unreported = new Map();
  due = 0;
  redrawAt = 0;
  draws = 0;
  speed = 1;

  /** @param {string} key */
  option(key) {
    return this.options.get(key) ?? "";
  }

  /** @param {string} key */
  told(key) {
    return this.option(key) === "true";
  }

  /** Draws from the standard normal distribution. Math.random takes no seed, so a hash stands in. */
  gaussian() {
    const bytes = createHash("sha256").update(`${this.option("seed")} ${this.draws++}`).digest();
    const radius = Math.sqrt(-2 * Math.log(1 - bytes.readUInt32BE(0) / 2 ** 32));
    return radius * Math.cos(2 * Math.PI * bytes.readUInt32BE(4) / 2 ** 32);
  }

  /**
   * Takes 1/capacity seconds by the clock, and makes up for as much as a second without CPU.
   * @param {import("kafkajs").EachMessagePayload} payload
   */
  async handle({ partition, message, heartbeat }) {
    // kafkajs has no heartbeat thread: a handler that did not do this would soon be out of the group.
    while (this.told("hung") && !this.told("stop")) {
      await sleep(500);
      await heartbeat();
    }
    const now = performance.now();
    if (now >= this.redrawAt) {
      this.speed = Math.max(0.5, 1 + Number(this.option("jitter")) * this.gaussian());
      this.redrawAt = now + 1000;
    }
    this.due = Math.max(this.due || now, now - 1000) + 1000 / (Number(this.option("capacity")) * this.speed);
    if (this.due - now > napMillis && !this.told("stop")) {
      await sleep(this.due - now);
    }
    this.unreported.set(partition, Number(message.offset) + 1);
  }

  async consume() {
    const kafka = new Kafka({ clientId: this.option("client.id"), brokers: [this.option("bootstrap.servers")], logLevel: logLevel.NOTHING });
    const consumer = kafka.consumer({ groupId: this.option("group.id") });
    /** @type {Error | undefined} */
    let crash;
    consumer.on(consumer.events.CRASH, ({ payload }) => {
      crash = payload.restart ? crash : payload.error;
    });
    await consumer.connect();
    await consumer.subscribe({ topics: [this.option("topic")], fromBeginning: this.option("auto.offset.reset") === "earliest" });
    await consumer.run({ eachMessage: (payload) => this.handle(payload) });
    while (!this.told("stop")) {
      if (crash) {
        throw crash;
      }
      await sleep(250);
    }
    await consumer.disconnect();
  }
}

/** @type {Map<string, Member>} */
const members = new Map();

function report() {
  let lines = "";
  for (const [id, { unreported }] of members) {
    for (const [partition, next] of unreported) {
      lines += `${id} at ${Date.now()} ${partition} ${next}\n`;
    }
    unreported.clear();
  }
  process.stdout.write(lines);
}

/** @param {string} line */
function obey(line) {
  const [id = "", ...words] = line.trim().split(" ");
  const member = members.get(id) ?? new Member();
  for (const word of words) {
    const equals = word.indexOf("=");
    member.options.set(word.slice(0, equals), word.slice(equals + 1));
  }
  if (!members.has(id)) {
    members.set(id, member);
    member.consume().then(() => "", String).then((failure) => console.log(`${id} ended ${failure.replaceAll("\n", " ")}`));
  }
}

console.log("ready");
setInterval(report, 100);
createInterface({ input: process.stdin }).on("line", obey).on("close", () => process.exit(0));
