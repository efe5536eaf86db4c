"""Made-up texts whose scores travel with an exported model, to show that it runs the same code."""

PROBE_SCORES = "probes.safetensors"  # beside a member's other scores
PROBE_TEXTS = (
    "I can't believe it, we WON!!! 😀",
    "Nobody came, and I sat there alone until it got dark.",
    "Das ist eine Frechheit; ich bin so wütend.",
    "¿Qué fue ese ruido? Мне страшно. 真恶心",
    "and then it rained again, " * 60,  # longer than most members read
)
