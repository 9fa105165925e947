// What Python put in the page.

export const data = JSON.parse(document.getElementById("data").textContent);
