/** Something to tell the user: the server's problem details, or a fault that the page found in a `field` itself. */
export class Problem extends Error {
  constructor(message, field = null, status = null) {
    super(message);
    this.field = field;
    this.status = status;
  }
}
