const main = document.getElementById("api");

SwaggerUIBundle({
  domNode: main,
  url: main.dataset.document,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // By default, the document's address is sent to an outside validator.
  validatorUrl: null,
});
