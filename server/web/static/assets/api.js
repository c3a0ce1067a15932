// Calls the HTTP API. Paths are relative, so the page also works under a proxy's prefix.

import { query } from "./link.js";
import { token, tokenNeeded } from "./token.js";

/** @import { GroupLag, GroupList, Routes } from "./types.js" */

// Well over the 12 s for which the server watches a group.
const TIMEOUT_SECONDS = 45;

export class ApiError extends Error {
  /** @param {string} message @param {Response} [response] */
  constructor(message, response) {
    super(message);
    /** Asking again would get the same answer. */
    this.final = response?.status === 400 || response?.status === 401;
    this.retryAfterSeconds = Number(response?.headers.get("Retry-After")) || 0;
  }
}

/** @param {AbortSignal} timeout */
const unreachable = (timeout) => new ApiError(timeout.aborted ? `The server gave no answer in ${TIMEOUT_SECONDS}s.` : "The server cannot be reached.");

/** @param {string} url @param {AbortSignal} signal @param {AbortSignal} timeout */
async function send(url, signal, timeout) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : undefined;
  try {
    return await fetch(url, { headers, signal: AbortSignal.any([signal, timeout]) });
  } catch {
    throw unreachable(timeout);
  }
}

/** @param {Response} response @param {{message?: string} | undefined} body */
function refusal(response, body) {
  if (response.status === 401) tokenNeeded();
  if (response.status === 401 && !token()) return new ApiError("This server needs a token: press Enter token, at the top.", response);
  return new ApiError(body?.message || `The reply, with status ${response.status}, is not one of the API's.`, response);
}

/**
 * @template {keyof Routes} Route
 * @param {Route} route @param {Record<string, string>} parameters @param {AbortSignal} signal
 * @returns {Promise<Routes[Route]>}
 */
export async function get(route, parameters, signal) {
  const response = await send(`v1/${route}?${query(parameters)}`, signal, AbortSignal.timeout(TIMEOUT_SECONDS * 1000));
  const body = await response.json().catch(() => undefined);
  signal.throwIfAborted();
  if (response.ok && body) return body;
  throw refusal(response, body);
}

/**
 * Gives a group's lag as the server sends it, and hangs up when its reader stops. EventSource could not send a token.
 * @param {Record<string, string>} parameters @param {AbortSignal} signal
 * @returns {AsyncGenerator<GroupLag>}
 */
export async function* watchLag(parameters, signal) {
  const hangUp = new AbortController();
  const allowSilence = () => setTimeout(() => hangUp.abort(), TIMEOUT_SECONDS * 1000);
  let silence = allowSilence();
  try {
    const response = await send(`v1/watch?${query(parameters)}`, signal, hangUp.signal);
    // A program that embeds the service may not have the stream.
    if (response.status === 501) return yield await get("lag", parameters, signal);
    if (!response.ok || !response.body || !response.headers.get("Content-Type")?.includes("json")) {
      throw refusal(response, await response.json().catch(() => undefined));
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unfinished = ""; ;) {
      const { done, value } = await reader.read().catch(() => Promise.reject(unreachable(hangUp.signal)));
      signal.throwIfAborted();
      if (done) return;
      clearTimeout(silence);
      silence = allowSilence();
      const lines = (unfinished + value).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        const { result, error } = JSON.parse(line);
        if (!result) throw new ApiError(error?.message || "The stream is not one of the API's.");
        yield result;
      }
    }
  } finally {
    clearTimeout(silence);
    hangUp.abort();
  }
}

/** Reads every page of the list. @param {Record<string, string>} parameters @param {AbortSignal} signal */
export async function allGroups(parameters, signal) {
  /** @type {GroupList[]} */
  const pages = [];
  let pageToken = "";
  do {
    const page = await get("groups", { ...parameters, page_token: pageToken }, signal);
    pages.push(page);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return { groups: pages.flatMap((page) => page.groups), warnings: pages.flatMap((page) => page.warnings) };
}
