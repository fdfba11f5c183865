// These name the console's path too, so that they also lead there from a viewer.
import { type Params, sortedParams } from "../api";
import { path } from "./calls";

export function consolePage(page: string, params: Params = {}): string {
  const query = new URLSearchParams(sortedParams(params)).toString();
  return `/#/${page}${query && "?"}${query}`;
}

export const nodePage = (name: string) => consolePage("node", { name });
export const recordPage = (id: string) => consolePage("record", { id });
/** It gives way to the report once there is one. */
export const progressPage = (id: string) => consolePage("record", { id, then: "report" });
export const reportPage = (id: string) => path`/records/${id}/`;
export const historyPage = (node: string) => path`/nodes/${node}/history/`;
export const fileLink = (id: string, name: string) => path`/api/v1/records/${id}/files/${name}`;

export const goTo = (link: string) => location.assign(link);
