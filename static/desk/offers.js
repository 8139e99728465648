// Tells an advisor of a new offer: a chime, the tab's title, and a notification if allowed.
"use strict";

const pageTitle = document.title;
const notifyButton = document.getElementById("notify");

function chime() {
  // A browser plays nothing until the user has interacted with the page.
  if (!navigator.userActivation?.hasBeenActive) return;
  const audio = new AudioContext();
  const tone = new OscillatorNode(audio, { frequency: 880 });
  const volume = new GainNode(audio, { gain: 0.2 });
  volume.gain.exponentialRampToValueAtTime(0.001, 0.6);
  tone.connect(volume).connect(audio.destination);
  tone.onended = () => audio.close();
  tone.start();
  tone.stop(0.6);
}

function announceOffers() {
  const offers = [...document.querySelectorAll("[data-offer]")];
  document.title = offers.length ? `(${offers.length}) New offer · ${pageTitle}` : pageTitle;
  for (const { dataset } of offers) {
    if (Number(dataset.offer) <= Number(sessionStorage.lastOffer ?? 0)) continue;
    sessionStorage.lastOffer = dataset.offer;
    chime();
    if (window.Notification?.permission === "granted") new Notification(`Ticket ${dataset.ticket} is offered to you`);
  }
}

notifyButton.hidden = window.Notification?.permission !== "default";
notifyButton.addEventListener("click", async () => {
  await Notification.requestPermission();
  notifyButton.hidden = true;
});
document.addEventListener("htmx:afterSwap", announceOffers);
announceOffers();
