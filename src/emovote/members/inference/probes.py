"""Made-up texts whose scores travel with an exported model, to show that it runs the same code."""

PROBE_SCORES = "probes.safetensors"  # beside a member's other scores
# Several for each of the task's emotions, in its scripts, typed in the ways that folding changes.
PROBE_TEXTS = (
    "I can't believe it, we WON!!! 😀",
    "Nobody came, and I sat there alone until it got dark.",
    "\u201cI\u2019m furious\u201d \u2014 don\u2019t EVER lie to me again\u2026",
    "That smell is \uff24\uff29\uff33\uff27\uff35\uff33\uff34\uff29\uff2e\uff27 \ufb01lth 🤮",
    "Help, someone's in the house :( @anna #scared https://example.org/1",
    "Das ist eine Frechheit; ich bin so WÜTEND, daß ich schreie.",
    "¿Qué fue ese ruido? ¡No me lo esperaba!",
    "Que nojo, na\u0303o aguento\u00a0mais",
    "Мне очень СТРАШНО, помогите",
    "Я така щаслива сьогодні",
    "真恶心\uff0c我受不了了\uff01",
    "मुझे बहुत दुख हुआ।",
    "يا لها من مفاجأة",
    "በጣም ደስ ብሎኛል።",
    "Na yi farin ciki ƙwarai",
    "Inú bí mi gan-an, ẹ̀rù sì bà mí",
    "The train leaves at 10:45.",
    "and then it rained again, " * 30,  # longer than most members read
)
