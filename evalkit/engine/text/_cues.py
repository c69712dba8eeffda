"""The English and Japanese words by which a text holds back from asserting something. `_stance.py` applies them.

All but `TITLE` read lower case, in which "isn't" is "is nt", and ¶ may stand for a line break. The lists are wide on
purpose: a false fail costs a second look, and a false pass hides a fault. The kinds of cue are:

- idiom: looks like a cue, and holds nothing back.
- unsure: the speaker does not know, which puts the neighbouring sentences in doubt too.
- second_thought: takes back what was just said.
- doubt: covers its sentence, and what a colon leads on to.
- wrong: denies its clause. With no subject of its own, it is about what went before.
- denial: covers its clause.
- alternative: covers the phrases on both sides.
"""

import re


def _cues(around: str, **kinds: str) -> re.Pattern[str]:
    """Join lists of patterns, which have spaced bars between them. Where two kinds fit at one place, the first counts."""
    groups = (f"(?P<{kind}>{' '.join(listed.split()).replace(' | ', '|')})" for kind, listed in kinds.items())
    return re.compile(around.format("|".join(groups)))


ENGLISH = _cues(
    # The commonest words that start no cue are skipped, which only saves time.
    r"\b(?=[a-z])(?!(?:of|and|by|on|for|with|which|his|her|their|were|its|also known|from the|in the|to the) )(?:{})\b",
    idiom=r"""
        no (?:problem|worries|doubt|later than|matter|questions asked) | (?:has|have) nt changed
        | if you(?:'re| are) (?:not |un)sure | no\. ?(?=\d) | not (?:only|to worry)
        | without (?:a |any )?doubt | do no?t (?:worry|hesitate|forget) | none other than
        | if (?:any|some)thing is (?:still )?unclear | (?:i|we)(?:'ve| have)? double[- ]checked
        | (?:believe it|whether) or not | or (?:simply|rather than) | (?:make|be) sure
        | (?:times|plus|minus|divided by) \S+, or
        | (?:known as|called|referred to as|means|meaning|stands for) [^.,]{1,40} or
        | (?:term|word|name) (?:\w+ )?(?:used to describe|used for) [^.]{1,40} or | (?:but|however,) i can
        | (?:but|however),? (?:it(?:'s| is) (?:important|worth)|please note)
        | information may (?:be outdated|have changed) | i(?:'d| would) (?:recommend|be (?:happy|glad)|love)
    """,
    unsure=r"""
        (?:no?t | never | cannot | no way | unable | hard | difficult | impossible | far from | less than | only | half
        | wish)(?: \S+){0,3}? (?:sure | certain\w* | confident\w* | positive | convinced | know(?:ing)? | say
        | tell(?:ing)? | confirm\w* | verif\w+ | recall | remember | swear | vouch | promise | decide | commit | bet
        | rely | trust | check(?:ed)? | determine | pin | narrow | definitiv\w+ | reliable | settled | clear)
        | un(?:sure|certain\w*|clear|confirmed|verified|reliable|proven|substantiated|checked|sourced|decided)
        | inconclusive | no (?:\w+ )?(?:idea|clue|guarantees?|promises|sources?|proof|certainty|expert|consensus)
        | (?:quote|hold) me | my (?:word for|memory|confidence|guess) | (?:grain|pinch) of salt
        | who (?:really )?(?:knows|can say) | anyone's guess
        | (?:could|might|may)(?: \w+){0,2} (?:wrong|mistaken|off|also be|equally|as well|as easily|otherwise) | (?:just
        | only | merely | purely | wild | best | rough | educated | m | am | s
        | is)(?: an?| my)? (?:guess\w*|hunch|speculati\w+|assumption|conjecture) | i doubt (?:it|that) | doubts
        | double[- ]check\w* | (?:please|should|to|better|d) (?:verify|confirm|check) (?:this|that|it|with)
        | worth (?:check|verify|confirm)\w+ | needs? (?:verif|confirm|check)\w+ | from memory | if (?:memory|i)
        | as far as i | off the top of | iirc | afaik | idk | dunno | low confidence | confidence(?: is|:) low
        | citation needed | with caution | low certainty | who can (?:be|tell) | hazy | fuzzy | shaky
        | (?:sources|opinions|accounts|records|experts) (?:\w+ )?(?:differ|vary|conflict|disagree) | conflicting
        | (?:equally|just as|also) (?:\w+ )?(?:possible|likely|plausible)
        | (?:but|though|although|however|yet),? i(?! hope) | or not
        | (?:following|next|below|above|previous|preceding)(?: \w+){0,2} is (?:no?t (?:true|correct)|false|wrong|incorrect|untrue)
        | (?:i was|i've been|i'm|someone|they) told | (?:what|so) i(?:'ve)? (?:heard|read|hear|gather)
        | remains to be seen | jury is | up in the air | open question | tb[cd] | to be confirmed
    """,
    second_thought=r"""
        (?:(?<=[.!;¶\n,—-] )|(?<=[\n(—]))(?:wait | actually | hmm+ | oops | whoops | correction | alternatively
        | no(?=[,.!—]) | in (?:fact|reality|truth),? (?:it|the answer) | (?:sorry|apologies),? (?:i|it|that|make)
        | i(?:'d| would|'ll)? (?:pick|choose|go with) | i meant? | make that
        | the (?:real|actual|true) (?:answer|one|figure) | my (?:bad|mistake|apologies))
        | (?:(?<=[.!¶\n] )|(?<=\n))(?:or | maybe | perhaps | possibly | probably | (?:but )?(?:it|that) (?:could|might)
        | others | i (?:think|guess|believe|suppose) | (?:but|however|yet),? (?:that|this)(?:'s| is| was))
        | (?<=[.!¶][ ])(?=[^.!?\dǂ¶\n]{0,50}(?:[.!?]|$))(?![^.]*\b(?:help|hope|thank|includ
        | cover|appl|mean|because|why|total | all\b|free|correct|right|answer | makes|gives|leaves|took|takes
        | let me|else|sense|sorry|apolog))(?=but\b | though\b | (?:\w+ ){0,3}th(?:is|at)(?:\W*$ | [.,']
        | [ ](?:is|was|as|with|may|could|has))\b)\w+ | or so (?:it|they|i|we|the) | unless (?:that|this|some\w+|things)
        | then again | second thoughts? | (?:scratch|strike|ignore|disregard|forget) (?:that|this|what)
        | take (?:that|it) back | none of (?:that|this) | never mind | made (?:that|this|it) up | said no
        | now it(?:'s| is) | turns out | unless (?:it(?:'s| is)|i)
        | (?:but|though|although|yet)(?:,? (?:it|that|this|you should|please)\b(?![^.]*\b(?:must | needs? | only | also
        | ha(?:s|ve) to|often|can|will|takes?|costs?)\b)
        | (?:[ ]\S+){0,3}? (?:actually|really|real|actual|correct|true|truth|now|changed|evidence))
    """,
    doubt=r"""
        (?:myth|fiction|misconception|wrong|incorrect|false|untrue|draft|outdated)(?: \w+)?(?= ?:)
        | (?:false|untrue|not true|not so|not the case|wrong|lie|myth)(?= that| to say)
        | the (?:claim|idea|notion|assertion|statement|suggestion|belief)(?= that| \W) | pencil\w* in | ostensibl\w+
        | my knowledge(?=,) | my understanding | subject to (?:confirmation|verification)
        | (?:have|has) been suggested | along those lines | back and forth
        | some (?:sources|people|accounts) | if \w+ \w+ (?:is|are) (?:right|accurate|correct) | maybe | perhaps
        | possib\w+ | probabl\w+ | presum\w+ | suppos\w+ | alleged\w* | reportedly | purported\w* | apparently
        | arguabl\w+ | conceivabl\w+ | plausibl\w+ | potentially | tentativ\w+ | provisional\w* | seem\w* | likely
        | unlikely | appears? to | (?:sounds?|looks?|feels?) like | might | may not
        | (?:may|could) (?:it|be(?! \w+ed\b)|have|well|or|\w+ly|go) | whether | doubt\w* | dubious | questionable
        | debat(?:able|ed) | disputed(?! \w) | skeptic\w* | sceptic\w* | hesitant | reluctant | guess\w* | hunch
        | hazard | suspect | suspicion | speculat\w+ | rumou?r\w* | hearsay | wonder(?:ing)? | assum(?:e|ing|ption)
        | imagine | hypothetical\w* | thinks? | believes? | reckon | claim(?:s|ed)(?= that| it| to be|,)
        | lean(?:s|ing)? | inclined | tempt\w+ | torn | toss[- ]?up | coin[- ](?:flip|toss) | flip a coin
        | (?:shot|stab) (?:in the dark|at) | wager | venture a | gamble
        | (?:i|you|people|some|many|others|most|they|sources?|sites?|one|someone|folks)(?:'\w+)?(?: \w+){0,2} (?:thought
        | believed | sa(?:ys?|id) | claim | heard? | told
        | expect|argue|suggest|insist|recall|remember|feel|answer(?:ed)? | seen | read that | cite)
        | i(?:'d| would)(?! (?:choose|pick|select|go with)) | let's (?:just )?(?:say|go with)
        | if (?:pressed|forced|pushed) | (?:is|s|was) (?:\w+ )?(?:said|thought) to
        | (?:often|commonly|widely|frequently) (?:given|cited|quoted|repeated|reported|stated) | although [^.,]+ called
        | (?:close|distant) second | runner[- ]up | (?:you|the old \w+) (?:mention|list|wr[io]te|quot|state)\w*
        | (?:a|an|one|another|old|earlier|previous|popular|common|usual|obvious|first) (?:\w+ )?answer
        | (?:it|we|that|this) used to | used to be | at first | once thought
        | candidates?(?= ?[:.,]| (?:is|are|answers?|include)) | contenders? | chances? | odds | fifty[- ]fifty
        | shortlist | narrowed | (?:one|an|another) (?:option|theory) | options (?:are|include)
        | one of (?:these|them|the following) | take your pick | (?:sure|know|tell|check|see|ask|confirm) if | depends
        | in principle | ought to | one of (?:two|three|several) | in theory | something like
        | somewhere (?:around|near|between) | (?:word|legend) (?:is|has it) | hopefully | rings? a bell
        | (?:comes?|springs?) to mind | vague\w* | sometimes(?! \w+ed| known)
        | my (?:gut|bet|money|impression|instinct|recollection|feeling|sense) | according to (?:some|one) | anecdotal\w*
    """,
    wrong=r"""
        wrong\w* | incorrect\w* | false\w* | untrue | inaccura\w+ | invalid | mistak\w+ | errone\w+ | (?:an|in|my) error
        | typo | (?:a|common|popular) myth
        | mis(?:conce|lead|inform|spok|read|rememb|underst|print|quot|stat|attrib|calc|report|ident)\w+ | outdated
        | out of date | obsolete | supersed\w+ | debunk\w+ | dispro[vo]\w+ | refut\w+ | retract\w* | disagrees?
        | rul(?:e|es|ed|ing)(?: \S+){0,4} out | eliminat\w+ | reject\w* | dismiss\w* | discard(?:ed)?
        | cross(?:ed)?(?: \S+){1,4} off | impossible | a fiction | nonsense | bogus | baseless | unfounded
        | an? (?:lie|trap|hoax|fallacy|decoy|slip|urban legend) | distractor | red herring
        | (?:is|s|be|are|re) (?:way )?(?:off|out)(?= ?[.,;!]|$| of the| the| base| by) | too (?:high|low)
        | miss(?:es)? the | wide of | far from (?:it|the truth) | kidding | joking | confus\w+ (?:with|for)
        | mix(?:ed)?[- ]up | contradict\w* | corrected | withdraw[ns]? (?:that|my|the answer) | fabricat\w+
        | no longer (?:appl|hold|the case|valid)\w* | otherwise(?=[.!]|$) | nope | nah
    """,
    denial=r"""
        not? | nt | non | never | neither | nor | none | nothing | nobody | nowhere | cannot
        | (?:is|was|does|do|did|ca|wo)nt | without | except\w* | exclud\w+ | unlike | unable | hardly | scarcely
        | contrary | opposite | forget | ignore | (?:other|rather) than | instead of
        | (?:apart|aside|far|different|differs?|changed) from | as opposed to | besides | (?:any|every)\w* but | avoid
        | (?:steer|stay) clear | disregard | den(?:y|ies) | refuse | lacks? | fails? to | out of stock
        | until (?:last|recently) | ceased to | discontinued | unavailable | prohibited
        | forbidden | formerly | unless | if (?:the answer|it were|it was)
    """,
    alternative=r"""
        or(?! (?:more|less|fewer|above|below|over|under|higher|lower|older|younger|later|earlier|so)\b) | either
        | versus
    """,
)
JAPANESE_AND_SIGNS = _cues(
    "(?=[?/×≠-鿿🤔🤷])(?:{})",
    idiom=r"""
        (?:申し訳|問題|間違い|相違|差し支え|心配)[はも]?(?:ありません|ございません|な[いく]) | (?:構|かま)いません
        | すみません | しかも | なければ(?:なりません|いけません|ならない) | しか(?:ありません|ございません)
        | 少な[いく] | [まか必]ず | いずれも | ご不明 | ご遠慮なく | に(?:ほか|他)なりません | 変更はな[くし]
        | [わ分]からないことが
    """,
    unsure=r"""
        (?:[わ分判]か?り|存じ(?:上げ)?|知り|覚えて[いお]り?|把握して[いお]り?|思い出せ|絞[りれ]|絞り込め)(?:ません|かね)
        | [わ分判]か?らな | 不明 | 不確[か実]
        | (?:自信|根拠|裏付け|責任)[がはも]?(?:あまり)?(?:な|あり|ござ|持て|取れ|負) | 未確[認定] | 未検証 | 未定
        | 確[証信] | 断[言定] | 言い切れ | 明言 | (?:定か|確か|確実|確定|明確)で[はも]?(?:な|あり|ござ)
        | はっきり(?:し|と?は) | うろ覚え | 曖昧 | あいまい | あやふや | 記憶 | 真偽 | 半信半疑
        | (?:確認|保証|判断|確約|特定|約束|検証)[はがも]?(?:でき(?:ません|な|て|かね|ず) | 取れ | とれ | (?:いた)?しかね
        | して[いお]り?(?:ません|な)|つき) | [なと何]ん?とも | どちらとも | 決め(?:られ|かね) | 要確認 | 確認が必要
        | 確認中 | 念のため | 当てずっぽう | 鵜呑み | 知らんけど | 可能性も | (?:違う|っている|ってる|い|違い|誤り)かも
        | (?:次|以下|下記|上記)の?[^。]{0,6}は(?:誤|間違|正しく|事実で|嘘) | 正確な[^。]{0,16}確認 | 裏[はがを]取
        | 不安です | 私見 | 確かなこと | ている(?:恐|おそ)れ | 参考程度 | あくまで | 保証の限り | 当てにし
    """,
    second_thought=r"""
        い[やえ]、 | 訂正 | 正し(?:く|いの)は | 実際[はに] | 本当は | やはり | やっぱり | 失礼(?:いた)?しました | 前言
        | (?<=[。、])(?:あるいは|または|もしくは|それとも|実は|たぶん|多分|おそらく|もしか|[現今]在?は|と(?:[い言]|思))
    """,
    wrong=r"""
        誤(?!差) | 間違 | まちが | 違[いうっ] | ちが[いう] | ちゃう | 異な[りるっ] | 不正[解確] | 不適切 | 嘘 | うそ
        | ウソ | デマ | 迷信 | 冗談 | 無効 | 却下 | 手違い | 俗説 | 見当 | 的外れ | はずれ | ハズレ | 外れ | 論外 | 否定
        | 撤回 | 取り[消下](?:し|げ)ます | 古い(?:情報|内容|案内) | 反し | 無関係 | とんでも
        | (?:正し|ただし)く[はも]?(?:な|あり|ござ) | (?:事実|正解|正確|本当|適切)(?:で|じゃ)は?(?:な|あり|ござ) | 無根
        | でたらめ | デタラメ | ミス | 思い込み | ひっかけ | 引っかけ | [❌✗✘] | (?<![^\n。:])×
    """,
    doubt=r"""
        かも | でしょう | だろう | おそらく | 恐らく | たぶん | 多分 | もしか | ひょっと | どうやら | 確か(?![にめ])
        | たしか(?!に) | 思[いうわっえ] | きっと | 気[がも][しす] | 可能性 | らし[いく]
        | (?:そう|よう|みたい)(?:です|だ|で、|に見) | っぽ | はず | かどうか | か否か | かな(?![いりっ]) | っけ | かしら
        | (?:です|ます|の|た)か(?![らし]) | かと | [言い]われ | 聞[いき] | 伺って | 耳に | 噂 | うわさ | [一諸]説
        | [うの]説(?!明) | 候補 | 推[測定察] | 憶測 | 予想 | 想像 | 勘 | 一応 | 暫定 | とは(?:限|言|い[えい]) | 疑
        | 怪し | 微妙 | 考えられ | [迷悩][いうっみん] | 仮[にの] | としたら | とすれば | 場合(?:も|によ) | ことも
        | あり[得えう] | という(?:人|方|声|意見|話|情報) | とのこと | 見られ | 次第で | だったり
        | とも(?=[^。]{1,20}とも) | がち | 見込み | 模様 | 線が | 意見が | [二三]択 | 正しければ | 大方 | 大概 | 仮\)
        | (?:変わ|にな)る(?:こと|場合) | とされ | 感じ[がで] | 認識 | 印象 | 以前は | かつて | 昔は | 旧 | 有力 | 濃厚
        | 五分五分 | 半々 | 強いて | あたり(?:です|で[は、]) | [?🤔🤷]
    """,
    denial=r"""
        ません | な(?:い|く|かった|し|ければ) | 無[いくし] | ず(?=[、に。]) | かね(?:ます|る) | 以外 | [象間囲]外
        | 不可(?!欠) | 除[きくい外] | ≠ | いいえ | 禁止 | お断り | 中止 | やめ | 取りやめ | 見送 | 廃止 | 終了しま
        | 難し | ご遠慮 | 代わりに | 別の?(?=で|もの|物) | どころか | から(?=[^。]{1,20}[にへ](?:変[更わ]|改)) | 非該当
        | 無理
    """,
    alternative=r"""
        または | 又は | もしくは | あるいは | それとも | どちらか | いずれか | どれか
        | (?<![ぁ-ん\d何数])か(?![ぁ-ん月国所]) | /(?:(?<=[a-z)]{4}/) | (?<=[ǂァ-鿿]/)
        | (?<=[ǂァ-鿿a-z] /))(?!(?:[hdm]|hour|day|week|month|year|kg|lb|unit|item|person)\b|[日週月年人個回])
    """,
)
# "You can pay by card or in cash" asserts both. "You can wait 3 or 7 days" does not.
FREE_CHOICE = re.compile(
    r"(?:\b(?:you can(?! say| pick| choose| guess| go)|we (?:take|accept|offer)|can be \w+ed|such as|including)\b"
    r"|(?:ご利用|お選び)いただけ)(?!.*\d)"
)
NEXT_WORD = re.compile(r" \w{3,}| \w+ \w+|[ァ-鿿]{2}")

# A name or a title is no cue, as in the song "Don't Go" or Dr. No. It is overwritten with a letter that no cue has.
NAME = "ǂ"
TITLE = re.compile(r""""[A-Z][^".\n]{0,30} [A-Z][a-z][^".\n]{0,40}\.?"|[A-Z](?<=[a-z,] .)(?![rt]\.)[a-z]+(?:'t)?""")

# Each of these ends where the next part begins. A colon leads on to the next line, and so does a list of short entries.
_SENTENCE_BREAK = (
    r"[.!?](?<!\b[a-z]\.)(?<!\b(?:mr|dr|st|jr|vs|mt)\.)(?<!\.\.)[\"')]* +(?:¶ )*|\. (?=(?:it|that|this|the|i|but)\b)"
    r"|[,;] (?=but the (?:correct )?(?:answer is|ǂ\b)|but it(?:'s| is) (?:actually|now)"
    r"|so\b|therefore|thus|hence)|。\s*|[!?](?=[ぁ-鿿])"
    r"|[\n¶](?<![:¶][\n¶])(?<![:¶] ¶)(?!\s*[-*•・][^\n¶]{1,30}(?:[\n¶]|$))\s*"
)
SENTENCE_BREAK = re.compile(_SENTENCE_BREAK)
CLAUSE_BREAK = re.compile(
    _SENTENCE_BREAK + r"|[;—]| -+ |\((?=not? |formerly|\w+ \w+ |[ぁ-鿿]{3})|(?<=ǂǂ)\)"
    r"| (?<!thing )(?=(?:but|because|since|whereas|while|(?:al)?though|which|who|when|where|so|unless|as long as|without"
    r"|except\w*|excluding|unlike|rather|instead|(?:with|at|for|and) (?:not?|never)|as opposed|non"
    r"|and (?:it|they|you|we|that|this|there|is|are|was|were|ca|can|cannot|do|does|did|has|will))\b)"
    r"|, (?=(?:not|never|and|it|they|you|we|i|he|she|that|this|there|the|then|as|if|after|\w+ing)\b)"
    r"|[がどしてでりばめらず]、|ので、?|ではなく、?|(?<![しはも])なくて?(?!な)、?"
)
PHRASE_BREAK = re.compile(
    _SENTENCE_BREAK + r"|[;:=はをに]|, (?!(?:[^.,]{1,30}, ){0,4}(?:\S+ ){0,3}or\b)"
    r"|(?<!\bor)(?<!either) "
    r"(?=(?:is|are|was|were|be|by|to|in|on|at|for|with|from|as|that|if|and|which|who) )"
)

# A clause with a name, a number or a letter is about that. These others are about what went before.
OWN_SUBJECT = re.compile(
    r"[\dǂ]|\([a-z]\)|(?<![a-z'])[b-hj](?![a-z'])|\ba (?:is|and)\b|\b(?:option|choice|other|rest|remaining)|他|選択肢"
)
POINTS_BACK = re.compile(
    r"\W*(?:(?:but|and|however|yet|though|except|well|\w+ly),? )*(?:"
    # That is not what it says. This figure does not hold.
    r"(?:that|this|which)(?: (?:answer|figure|number|claim|information|one|idea|belief|statement|\w+ly))?"
    r"(?:'s|,| (?:is|was|would|will|ca|can|cannot|does|did|has|no))\b(?! no?t (?:include|cover|count))"
    # I have no record of that.
    r"|(?:i|there)\b.*\b(?:this|that)\W*$"
    # No, it isn't. It is not true.
    r"|(?![a-j] is|option)[^\dǂ(]*?\b(?:no?t|never|no longer|no)(?: be)?"
    r"(?:\W*$| (?:true|so|right|correct|accurate|valid|it|the (?:case|answer|one|right|correct)"
    r"|any ?more|really|quite|at all|way)\b)"
    r"|(?:しかし|でも|ただし?|実は|残念ながら)?、?(?:[そこ][れう]|そんな|そのよう|その(?:情報|答|説)|いいえ|では|じゃ|わけ))"
)

# A bound or a range covers only its numbers.
FIGURE = re.compile(r"[-$.]*[\d〇一二三四五六七八九十百千]")
_NUMBER = (
    r"(?:[$¥€£]?-?(?:\d[\d,.:]*+(?<!,)|[〇一二三四五六七八九十百千]++"
    r"|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|(?:twen|thir|four?|for|fif|six|seven|eigh|nine)t(?:een|y))\b))"
)
_UNIT = r"(?: ?(?:[a-z%°]{1,10}+|[ァ-鿿か]{1,4}))"
BOUND = _cues(
    r"(?![ ǂ,.])(?!(?<=[a-z])[a-z]|(?:the|of|in|on|and|was|is|by) )(?:{})",  # only saves time
    above=rf"""
        (?:\b(?:(?:more|greater|higher|larger|longer|bigger|older|later) than | at least | over | above | beyond
        | (?:well|just) past | exceed\w* | upwards? of | excess of | north of | minimum(?: of)?
        | start(?:s|ing)? (?:at|from) | twice | double | triple) | (?<![-=<a-z])>=? | ≥ | \\geq? | 少なくとも | 最低(?:でも)?
        | 最短で?) ?(?:about |or equal to )?{_NUMBER}
        | (?<![\d.]){_NUMBER}{_UNIT}{{0,2}}? ?(?:(?:or (?:more|higher|older|longer|later|greater)|(?:or|and) (?:above|over|up))\b
        | at least | minimum | \+(?! ?[\d$(]| ?[a-z]\b) | plus\b(?! ?[\w$]) | 以上 | 以降 | を?[^\d、。]{{0,3}}(?:超|上回) | 強
        | オーバー | ちょっと | ~(?![\d〇一二三四五六七八九十]) | 余り | より[もは]?[多大長高上後] | の\d?倍)
    """,
    below=rf"""
        (?:\b(?:(?:less|fewer|lower|smaller|shorter|younger|earlier) than | at most | under | below | up to | nearly | close to
        | almost | (?:short|shy) of | as (?:many|much|high|long) as | maximum of | capped at
        | (?<!first )(?<!second )half(?: of)?) | <=? | ≤ | \\leq? | 最[大長高]で?も? | 多くても | せいぜい
        | 上限は?) ?(?:about |or equal to )?{_NUMBER}
        | (?<![\d.]){_NUMBER}{_UNIT}{{0,2}}? ?(?:(?:or (?:less|fewer|lower|younger|earlier)|(?:or|and) (?:below|under))\b
        | at (?:the )?most | max\b | tops | 以下 | 未満 | 以前 | を?[^\d、。]{{0,3}}下回 | を切 | 弱 | 近く | 足らず | に満た
        | より[もは]?[少小短低安下前] | の半)
    """,
    range=rf"""
        \bbetween {_NUMBER}{_UNIT}? and {_NUMBER} | (?<![a-z\d.,/:-]){_NUMBER}(?:{_UNIT}?? ?(?:~ | から | \bto[ ]
        | through[ ] | (?<![ y])-(?! )) ?{_NUMBER}(?![-/]\d| decimal| signif| season)
        | [ ]in (?:every )?(?!(?:1[5-9]|20)\d\d\b){_NUMBER})
    """,
)
# "Up to 5" is the answer to a question that asks for the most.
ASKED_BOUND = re.compile(
    r"(?P<above>\b(?:minimum|at least)\b|最低|最短|以上|(?:何.|いくら)から)"
    r"|(?P<below>\b(?:maximum|at most|limit|up to)\b|最[大長]|上限|まで)"
)
