// Calls the HTTP API. Paths are relative, so the page also works under a proxy's prefix.

import { query } from "./link.js";
import { askForToken, token } from "./token.js";

/** @import { GroupList, Routes } from "./types.js" */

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

/** @param {string} url @param {AbortSignal} signal */
async function send(url, signal) {
  const timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const headers = token() ? { Authorization: `Bearer ${token()}` } : undefined;
  try {
    return await fetch(url, { headers, signal: AbortSignal.any([signal, timeout]) });
  } catch {
    throw new ApiError(timeout.aborted ? `The server gave no answer in ${TIMEOUT_SECONDS}s.` : "The server cannot be reached.");
  }
}

/**
 * @template {keyof Routes} Route
 * @param {Route} route @param {Record<string, string>} parameters @param {AbortSignal} signal
 * @returns {Promise<Routes[Route]>}
 */
export async function get(route, parameters, signal) {
  const response = await send(`v1/${route}?${query(parameters)}`, signal);
  const body = await response.json().catch(() => undefined);
  signal.throwIfAborted();
  if (response.ok && body) return body;
  if (response.status === 401) askForToken();
  throw new ApiError(body?.message || `The reply, with status ${response.status}, is not one of the API's.`, response);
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
