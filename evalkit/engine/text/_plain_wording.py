"""The wordings in which a sentence plainly gives an answer, in English and Japanese. `_stance.py` applies them.

No list of denials and hedges is complete. So a text that takes up no word of the question must match one of these.
They read lower case, in which a null character stands for the answer and ¶ may stand for a line break.
"""

import re

# The start of a word that tells what a text is about. The answer's own unit does not.
TOPIC = re.compile(
    r"""[ ](?<!\0[ ])
        (?! (?:th(?:at|is|e[ynm]|e[rs]e|eir|an|ose|ing)|wh(?:at|en|ich|ere|ose|ile)|with|from|have|has|been|was|were|will
              |does|[cw]ould|should|about|into|some|many|much|most|more|your|only|also|other|and|are|the|for|you|who|how
              |not|but|can|did|its|one|any|all|out|had|our|now|off|may|let|see|say|way|too)s?\b
          | answ|corre|quest|follo|choic|optio|give|best|know|call )
        [a-z]{3,5}
      | (?<![\0ァ-鿿])[ァ-鿿]{2}""",
    re.VERBOSE,
)

_WORD = r"""(?!(?:i|i'\w+|is|are|s|has|would|falls?|drop|go|both|between|something|counting|at|fewer|more|less|too|than
        |past|times|against|over|try|say|if|fraction|third|quarter|\w{3,}ly|\w+ed)\b)
    [^\s,.!?;:(\0¶ぁ-ん]++"""
_OPENING = r"""[^\w\0]*+
    (?:(?:yes|no|sure|so|ok|okay|well|therefore|thus|hence|then|however|also
        |of[ ]course|on[ ]reflection|in[ ](?:total|short)|\w+ly),[ ])?"""
_AFTER_A_COMMA = r""",[ ](?:and|as|if|not|which|who|when|where|because|since|so|but|please|see|mostly|usually|typically|plus
    |with(?![ ]low)|from|starting|counted|including|excluding|depending|provided|regardless|even|or[ ](?!so)|the|an?|\W?\d
    |[^,.]*\band\b)"""

# 14 days. / Yes, about 14 days from delivery. / Credit cards are accepted.
_ALONE = rf"""
    (?:^|[.!?;=≈¶\n—]|(?<!picks)(?<!two)(?<!three):|[ ]-[ ]) {_OPENING}
    (?:(?:approximately|exactly|roughly|only|usually|typically|normally|definitely|{_WORD})[ ]+){{0,4}} [^\s\0ぁ-ん]{{0,12}}?
    \0 [^\s\0ぁ-ん(]*? (?:,?[ ]+{_WORD}){{0,5}} (?:[ ]*\([^()]*\))?
    (?: [ ]*(?:[.!;:¶\n—]|$) | {_AFTER_A_COMMA} | [ ](?:was|were|did|if|because|when|after|for|per|at[ ]checkout)\b
      | [ ](?:is|are)[ ](?:the[ ]|our[ ]|all[ ]|also[ ]|both[ ]|an?[ ])*
        (?:accepted|available|allowed|included|required|needed|supported|fine|free|welcome|correct|right|answer|what|it\b) )"""

# It is Paris. / You can return it within 14 days. But a sentence about its speaker or its sources tells how sure they are.
_ABOUT_KNOWING = r"""\b(?:
      i(?![ ]\0|'ll|(?:'ve|[ ]have)?[ ](?:can[ ]confirm|will|checked|found|count|calculate|get|got|see|sent|issued))
    | my(?![ ][a-z]+\0|[ ]answer) | me(?![ ]know) | let's | answer(?:ing)?(?![ ]is|:) | (?<!our[ ])records | evidence
    | sources? | facts? | truth | case | claim | idea | argument | theory | reason | some(?:one|body)? | people | others
    | many | few | little | away | aside | way | previous\w* | earlier | original\w* | old | former | once | stop\w*
    | (?:up|down)[ ]from | went | between | both | failing | (?:fraction|third|quarter|multiple|tenth|side|one)[ ]of
    | accura\w+ | luck | stretch | pending | assuming | ought | should[ ]be | as[ ]\w+[ ]as | whereas
    | (?<!need[ ])(?<!needs[ ])(?<!have[ ])(?<!has[ ])to[ ]be | (?<!confirm[ ])that[ ]it )\b"""
_LEADS_TO_IT = r"""(?:\b(?:
      is|are|was|were|be|been|s|re|costs?|takes?|ha(?:s|d|ve)|needs?|gets?|got|pays?|charges?|accepts?|uses?|offers?|gives?
    | makes?|equals?|leaves|holds?|weighs?|lasts?|requires?|allows?|includes?|contains?|adds?|receives?|earns?|saves?|spends?
    | spent|paid|sells?|sold|bought|waits?|keeps?|covers?|totals?|totall?ing|counts?|found|called|named|contact|e-?mail|visit
    | choose|select|open|refund|sends?|ships?|brew|steep|reache[sd]|comes|you|we|i|not|cannot|but|so|therefore
    | within|in|on|at|by|for|of|from|to|until|after|before|with|via|through|as
    | ist|sind|hat|haben|kostet|est|sont|es|son|cuesta) | n't | [=≈→])"""
_IN_THE_SENTENCE = r"(?:[^.!?¶\n;\0]|\.\d)*?"
_IN_A_STATEMENT = rf"""
    (?:^|[.!?¶\n;](?!\d)|,(?=[ ](?:and|so|but)[ ])) (?!{_IN_THE_SENTENCE}{_ABOUT_KNOWING}) {_OPENING}
    (?!(?:on|with|at|by|to|in|from|going|judging)[ ][a-z' ]+,) {_IN_THE_SENTENCE}
    {_LEADS_TO_IT} (?:,?[ ]+(?:\w+ly|\w+ed|{_WORD})){{0,4}},?[ ]*[^\s\0]{{0,12}}? \0
    (?![^.!?¶\n;,]{{0,12}}(?:\b(?:aside|for[ ]now|too|is[ ]an?)\b|,(?=[ ](?:or[ ]so|in|at|for|unless|assuming|with[ ]low)\b)))"""

# 14日以内です。/ PayPayが使えます。/ カードはご利用いただけます。
_IN_JAPANESE = r"""[ぁ-鿿、。】」:] \0 [^a-zぁ-ん]{0,10}? (?:[!¶\n]|$)
    | \0 [^ぁ-ん、。\n¶\0(]{0,10}? (?:\([^()]{2,}\))? (?:か月[^ぁ-ん、。]{0,4})?
      (?:ほど|まで|ずつ|のみ|だけ|くらい|ぐらい|つ|み|き|り)?
      (?: です | でした(?!が) | で(?![はしす合]) | になり | となり | となって | とご案内しており | だ(?:よ|$|。) | ます
        | でき(?:ます|る) | し(?:ます|て|た) | いた[しだ] | ください | [一-鿿][ぁ-ん]{0,2}(?:て|ます) | のため
        | [がをへ。、] | に(?!一票|なる) | から | なら | かか | ござい | あり | [とやも][^ぁ-ん、。]+(?:[がをで、。]|$)
        | の[おご]?[^、。はの]{1,8}?(?:で(?!す)|[をにがへ]|から|なら|のみ)
        | [はも][^。]{0,12}(?:いただけます|できます|可能|無料|使えます|承|対応|あります|ございます) )"""

_IN_ANOTHER_SCRIPT = r"[^\W\0-~ぁ-鿿々ǂ]{2}"  # of which nothing is known, so it is read as it stands
PLAIN = re.compile(
    rf"(?:answers?[ ](?:is|are)|,[ ]or|\d,)[ ]\0 | {_ALONE} | {_IN_A_STATEMENT} | {_IN_JAPANESE} | {_IN_ANOTHER_SCRIPT}",
    re.VERBOSE,
)
