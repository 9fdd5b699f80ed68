// What the user's key may do, so that nothing is offered and then refused.

import { get } from "./api.js";

const ROLES = ["auditor", "analyst", "admin"];
let role = null;

export const learnRole = async () => (role ??= (await get("/role")).role);

export const may = (needed) => ROLES.indexOf(role) >= ROLES.indexOf(needed);
